# The genes that vary most: from a quantile of the spread upwards, or the first n_top.
pp.variable_genes <- function(x, by, quantile, n_top = NULL, inclusive = TRUE) {
  # What apply(x, 1, var, na.rm = TRUE) gives, without a call per gene.
  variances <- function() {
    n <- if (anyNA(x)) rowSums(!is.na(x)) else ncol(x)
    rowSums((x - rowMeans(x, na.rm = TRUE))^2, na.rm = anyNA(x)) / ifelse(n > 1, n - 1, NA)
  }
  spread <- switch(by,
    variance = variances(),
    iqr = apply(x, 1, IQR, na.rm = TRUE),
    mad = apply(x, 1, mad, na.rm = TRUE),
    stop("unknown measure of spread")
  )
  if (is.null(n_top)) {
    cut <- stats::quantile(spread, quantile, na.rm = TRUE, names = FALSE)
    keep <- if (inclusive) spread >= cut else spread > cut
  } else {
    keep <- rank(-spread, ties.method = "first") <= n_top
    cut <- min(spread[keep], na.rm = TRUE)
  }
  list(spread = spread, keep = keep & !is.na(spread), cut = cut)
}
