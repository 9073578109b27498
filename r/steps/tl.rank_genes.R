# A table for each group, against a reference or the pooled rest. Untested and constant genes get NA.
tl.rank_genes <- function(x, group, groups, reference_number, method, test, value_scale,
                          adjust_for = NULL, batches = NULL, factors = "tmm", pseudocount = NULL,
                          permutations = 0, stream = 1, shortlist = NULL, eliminate = 1, cost = 1) {
  groups <- as.character(groups)
  group <- factor(as.character(group), levels = groups)
  ranked <- setdiff(groups, groups[reference_number])
  genes <- rownames(x)
  tested <- rep(TRUE, nrow(x))
  if (test == "voom") {
    tested <- if (method == "auto") edgeR::filterByExpr(x, group = group) else rowSums(x) > 0
    counts <- edgeR::DGEList(unname(x[tested, , drop = FALSE]))
    counts <- edgeR::calcNormFactors(counts, method = switch(factors, tmm = "TMM", rle = "RLE", factors))
    x <- limma::voom(counts)$E
  } else if (!is.null(pseudocount)) {
    x <- log2(x + pseudocount)
  }
  if (test == "voom" || !is.null(pseudocount)) value_scale <- "log2"

  tables <- lapply(ranked, function(label) {
    own <- group == label
    other <- if (reference_number) group == groups[reference_number] else !own
    a <- x[, own, drop = FALSE]
    b <- x[, other, drop = FALSE]
    varies <- rank_varies(cbind(a, b)) & rowSums(!is.na(a)) > 0 & rowSums(!is.na(b)) > 0
    table <- data.frame(
      score = NA_real_, effect = unname(rowMeans(a, na.rm = TRUE) - rowMeans(b, na.rm = TRUE)), pvalue = NA_real_,
      mean = rowMeans(a, na.rm = TRUE), sd = rank_sds(a),
      mean_reference = rowMeans(b, na.rm = TRUE), sd_reference = rank_sds(b),
      mean_expression = rowMeans(x, na.rm = TRUE), row.names = NULL
    )
    if (test %in% c("moderated", "voom")) {
      compared <- if (reference_number) ranked else label
      design <- cbind(rank_nuisance(adjust_for, batches, ncol(x)), outer(as.character(group), compared, "==") + 0)
      column <- ncol(design) - length(compared) + match(label, compared)
      values <- if (test == "voom") rank_call(limma::voom, counts, design, newer = list(adaptive.span = FALSE)) else x
      informative <- rank_varies(x)
      fit <- limma::lmFit(values[informative, , drop = FALSE], design)
      fit <- rank_call(limma::eBayes, fit, newer = list(legacy = TRUE))
      table[informative, 1:3] <- cbind(fit$t[, column], fit$coefficients[, column], fit$p.value[, column])
    } else if (test == "s2n") {
      noise <- table$sd + table$sd_reference
      table$score <- table$effect / ifelse(noise > 1e-12 * pmax(abs(table$mean), abs(table$mean_reference)), noise, NA)
    } else if (test == "svm_rfe") {
      entrants <- which(varies)
      if (!is.null(shortlist)) {
        t <- table$effect / sqrt(table$sd^2 / ncol(a) + table$sd_reference^2 / ncol(b))
        entrants <- sort(head(entrants[order(-abs(t[entrants]))], shortlist))
      }
      table$score[entrants] <- rank_svm_rfe(x[entrants, own | other, drop = FALSE], own[own | other], eliminate, cost)
    } else {
      table[varies, c("score", "pvalue")] <- t(vapply(which(varies), function(i) rank_test(a[i, ], b[i, ], test), c(0, 0)))
    }
    table[!varies, 1:3] <- NA
    table$padj <- p.adjust(table$pvalue, "BH")
    if (permutations > 0) {
      scored <- !is.na(table$score)
      table[scored, c("pvalue", "padj")] <-
        rank_max_t(x[scored, own | other, drop = FALSE], own[own | other], test, permutations, stream)
    }
    table$log2fc <- switch(value_scale,
      log2 = table$effect, log10 = table$effect * log2(10), ln = table$effect / log(2),
      linear = ifelse(varies & pmin(table$mean, table$mean_reference) >= 0, log2(table$mean / table$mean_reference), NA),
      NA
    ) + 0
    columns <- c("score", "log2fc", "pvalue", "padj", "mean", "sd", "mean_reference", "sd_reference", "mean_expression")
    data.frame(gene = genes, table[match(seq_along(genes), which(tested)), columns], row.names = NULL)
  })
  list(ranking = setNames(tables, ranked))
}

# What apply(x, 1, sd, na.rm = TRUE) gives, without a call per gene.
rank_sds <- function(x) {
  n <- rowSums(!is.na(x))
  sqrt(rowSums((x - rowMeans(x, na.rm = TRUE))^2, na.rm = TRUE) / ifelse(n > 1, n - 1, NA))
}

# Which genes vary by more than rounding.
rank_varies <- function(x) (rank_sds(x) > 1e-12 * abs(rowMeans(x, na.rm = TRUE))) %in% TRUE

# Later limma releases have other defaults; `newer` asks them for the published method.
rank_call <- function(f, ..., newer) do.call(f, c(list(...), newer[names(newer) %in% names(formals(f))]))

# The intercept, the covariates and the batches, without columns that the others determine.
rank_nuisance <- function(adjust_for, batches, n) {
  terms <- c(lapply(adjust_for, function(term) if (is.numeric(term)) term else factor(term)), lapply(batches, factor))
  columns <- lapply(terms, function(term) if (is.factor(term)) outer(term, levels(term)[-1], "==") + 0 else term)
  design <- unname(do.call(cbind, c(list(rep(1, n)), unname(columns))))
  decomposition <- qr(design)
  design[, decomposition$pivot[seq_len(decomposition$rank)], drop = FALSE]
}

# One gene's score and p-value.
rank_test <- function(a, b, test) {
  a <- a[!is.na(a)]
  b <- b[!is.na(b)]
  if (test != "wilcoxon") {
    if (all(a == a[1]) && all(b == b[1])) return(c(NA_real_, NA_real_))
    result <- tryCatch(t.test(a, b, var.equal = test == "student"), error = function(error) NULL)
    return(if (is.null(result)) c(NA_real_, NA_real_) else c(result$statistic, result$p.value))
  }
  pairs <- as.numeric(length(a)) * length(b)
  result <- wilcox.test(a, b, exact = max(length(a), length(b)) < 50 && !anyDuplicated(c(a, b)))
  c((result$statistic - pairs / 2) / sqrt(pairs * var(rank(c(a, b))) / length(c(a, b))), result$p.value)
}

# Permutation p-values and their step-down max-T adjustment. With all labelings this is multtest::mt.maxT.
rank_max_t <- function(x, own, test, permutations, stream) {
  if (test == "wilcoxon") x <- t(apply(x, 1, rank))
  x <- x - x[, 1]  # or rounding would break the ties of nearly constant genes
  squares <- function(side) rowSums((side - side[, 1] - rowMeans(side - side[, 1]))^2)
  m <- sum(own)
  n <- sum(!own)
  size <- function(labels) {
    a <- x[, labels, drop = FALSE]
    b <- x[, !labels, drop = FALSE]
    abs(rowMeans(a) - rowMeans(b)) / switch(test,
      s2n = sqrt(squares(a) / (m - 1)) + sqrt(squares(b) / (n - 1)),
      welch = sqrt(squares(a) / (m - 1) / m + squares(b) / (n - 1) / n),
      sqrt(squares(a) + squares(b))
    )
  }
  draw <- function(...) stream <<- (48271 * stream) %% 2147483647
  labelings <- if (choose(m + n, m) <= permutations) {
    combn(m + n, m, function(members) seq_along(own) %in% members, simplify = FALSE)
  } else {
    c(list(own), lapply(seq_len(permutations - 1), function(...) own[order(vapply(own, draw, 0))]))
  }
  weakest_first <- order(size(own))
  bars <- size(own)[weakest_first] * (1 - 1e-11) - 1e-12
  raw <- adjusted <- 0
  for (labels in labelings) {
    sizes <- size(labels)[weakest_first]
    raw <- raw + (sizes >= bars)
    adjusted <- adjusted + (cummax(sizes) >= bars)
  }
  cbind(raw, rev(cummax(rev(adjusted))))[order(weakest_first), , drop = FALSE] / length(labelings)
}

# The turn at which each gene is dropped. Of tied genes the later goes first.
rank_svm_rfe <- function(x, own, eliminate, cost) {
  z <- scale(t(x))
  y <- ifelse(own, 1, -1)
  turn <- rep(NA_real_, nrow(x))
  while (anyNA(turn)) {
    left <- which(is.na(turn))
    genes <- z[, left, drop = FALSE]
    kernel <- tcrossprod(genes)
    # The machine needs only the kernel, and so only as many coordinates as there are samples.
    points <- if (ncol(genes) > nrow(genes)) with(svd(kernel), u %*% diag(sqrt(d))) else genes
    fit <- e1071::svm(points, factor(y), kernel = "linear", cost = cost, scale = FALSE, tolerance = 1e-7, fitted = FALSE)
    dual <- numeric(length(y))
    dual[fit$index] <- abs(fit$coefs) * y[fit$index]
    # libsvm works in single precision, so solve again for the samples that it put on the margin.
    free <- dual != 0 & abs(dual) < cost
    system <- rbind(cbind(kernel[free, free, drop = FALSE], rep(1, sum(free))), c(rep(1, sum(free)), 0))
    correction <- qr.coef(qr(system, tol = 1e-10), c((y - kernel %*% dual)[free], -sum(dual)))
    dual[free] <- dual[free] + head(ifelse(is.na(correction), 0, correction), -1)
    weights <- abs(crossprod(genes, dual))
    for (i in seq_len(min(eliminate, length(left)))) {
      weakest <- max(which(weights <= min(weights) + 1e-9 * sqrt(sum(dual^2))))
      turn[left[weakest]] <- sum(!is.na(turn)) + 1
      weights[weakest] <- Inf
    }
  }
  turn
}
