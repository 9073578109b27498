# Batch effects removed, protecting the columns in keep. as_groups says which of them number groups,
# and first_of_each puts the batches in order.
pp.remove_batch <- function(x, batch, keep = NULL, method = "linear", as_groups = NULL,
                            first_of_each = !duplicated(batch)) {
  batch <- factor(batch, levels = batch[first_of_each])
  design <- matrix(1, ncol(x))
  for (i in seq_along(keep)) {
    column <- keep[[i]]
    if (!is.numeric(column) || i %in% unlist(as_groups)) column <- factor(column)
    if (length(unique(column)) > 1) design <- cbind(design, model.matrix(~column)[, -1])
  }
  list(x = switch(method,
    linear = {
      corrected <- limma::removeBatchEffect(x, batch, design = design)
      # Of a gene that the batches explain entirely only rounding errors are left, which scaling would blow up.
      top <- function(values) do.call(pmax, c(unname(as.data.frame(values)), na.rm = TRUE))
      explained <- which(top(corrected) + top(-corrected) <= 1e-12 * top(abs(x - corrected)))
      corrected[explained, ] <- top(corrected)[explained] + 0 * corrected[explained, ]
      corrected
    },
    combat = {
      # A gene that the model fits exactly has only rounding errors to standardize by.
      residuals <- qr.resid(qr(cbind(design, model.matrix(~batch)[, -1])), t(x))
      noisy <- sqrt(colMeans(residuals^2)) > 1e-12 * apply(abs(x), 1, max)
      utils::capture.output(x[noisy, ] <- sva::ComBat(x[noisy, , drop = FALSE], batch, mod = design))
      x
    },
    stop("unknown method")
  ))
}
