# Hierarchical clustering of the samples.
tl.hclust <- function(x, metric, method, p = 2) {
  distances <- if (metric == "correlation") {
    as.dist(1 - cor(x, use = if (anyNA(x)) "pairwise.complete.obs" else "everything"))
  } else if (metric == "euclidean" && !anyNA(x) && length(x) > 2e6) {
    # The same as dist(t(x)), which is several times slower on a matrix that outgrows the processor's cache.
    blocks <- split(seq_len(nrow(x)), seq_len(nrow(x)) %/% 128)
    sqrt(Reduce(function(squares, genes) squares + dist(t(x[genes, , drop = FALSE]))^2, blocks, 0))
  } else {
    dist(t(x), method = metric, p = p)
  }
  list(tree = hclust(distances, method = method), distances = distances)
}
