# Counts per million, of the library size or of the effective library size.
pp.cpm <- function(x, factors = NULL) {
  total_counts <- colSums(x)
  norm_factor <- rep(1, ncol(x))
  if (!is.null(factors)) {
    method <- switch(factors, tmm = "TMM", rle = "RLE", upperquartile = "upperquartile", stop("unknown factors"))
    norm_factor <- edgeR::calcNormFactors(x, method = method)
  }
  sizes <- matrix(total_counts * norm_factor, nrow(x), ncol(x), byrow = TRUE)
  list(x = x / sizes * 1e6, total_counts = total_counts, norm_factor = norm_factor)
}
