#% include "parts/symbols.R"
#% if contrast is none
gene_scores <- setNames({{ ranked_scores }}, {{ ranked_ids }})
symbols <- symbols[symbols$id %in% names(gene_scores), ]
#% else
#%   include "parts/contrast_genes.R"
found <- found[is.finite(found$logFC / found$se), ]
gene_scores <- setNames(found$logFC / found$se, rownames(found))
# Of several genes with one symbol, the one with the highest mean is ranked.
symbols <- symbols[order(-found$AveExpr[match(symbols$id, rownames(found))], na.last = NA), ]
#% endif
symbols <- symbols[!duplicated(symbols$symbol), ]
gene_scores <- sort(gene_scores[names(gene_scores) %in% symbols$id], decreasing = TRUE)
#% if contrast is not none
#--- verify only
# Rounding may swap two neighbours. Where R's statistics are ours, it goes on in our order.
ours <- setNames({{ ranked_scores }}, {{ ranked_ids }})
if (length(ours) == length(gene_scores) && isTRUE(all.equal(ours, gene_scores[names(ours)], tolerance = 1e-4))) gene_scores <- ours
#--- script
#% endif
universe <- names(gene_scores)
#% include "parts/sets_of_genes.R"
# The enrichment score is the running sum's furthest point from 0.
ranks <- lapply(split(match(unlist(sets), universe), factor(rep(names(sets), lengths(sets)), names(sets))), sort)
running <- lapply(ranks, function(rank) {
  weight <- pmax(abs(unname(gene_scores[rank])), 1e-290)
  after <- cumsum(weight) / sum(weight) - (rank - seq_along(rank)) / (length(gene_scores) - length(rank))
  list(before = after - weight / sum(weight), after = after)
})
es <- vapply(running, function(sum_at) {
  extremes <- c(max(sum_at$after), min(sum_at$before))
  if (abs(sum(extremes)) <= 1e-12) 0 else extremes[which.max(abs(extremes))]
}, 0)
{{ my.gsea }} <- data.frame(pathway = names(sets), size = lengths(sets), ES = es)
if (requireNamespace("fgsea", quietly = TRUE)) {  # It adds normalized scores and p-values, both estimates.
  set.seed({{ seed }} %% 2^31)
  {{ my.gsea }} <- as.data.frame(fgsea::fgsea(sets, gene_scores, nproc = 1))
}
#--- results
list(table = {{ my.gsea }})
#--- verify only
theirs <- {{ my.gsea }}[match(names(sets), {{ my.gsea }}$pathway), ]
checked$table <- list(set = names(sets), size = theirs$size, es = theirs$ES)
ranked_symbols <- symbols$symbol[match(universe, symbols$id)]
heights <- Map(function(sum_at, score) if (score > 0) sum_at$after else -rev(sum_at$before), running, es)
checked$table$leading_edge <- unlist(Map(function(rank, height, score) {
  inwards <- if (score > 0) rank else rev(rank)
  paste(ranked_symbols[head(inwards, which.max(height) * (score != 0))], collapse = ";")
}, ranks, heights, es), use.names = FALSE)
tied <- function() list(leading_edge = unname(vapply(heights, function(height) sum(height > max(height) - 1e-12) > 1, NA)))
if (is.null(theirs$pval)) {
  checked$table$padj <- p.adjust({{ pvalue }}, "BH")
  remark <- "fgsea is not installed, so R confirms the scores and leading edges, and not the normalized scores or the p-values"
} else {
  # Two estimates agree if they are within five standard errors. fgsea's is the larger one.
  agreed <- function(ours, theirs, error) ifelse(is.na(theirs) | abs(log2(ours / theirs)) <= 5 * error, ours, theirs)
  log2_error <- sqrt(2) * ifelse(is.na(theirs$log2err), 2, pmax(theirs$log2err, 0.05))
  checked$table$pvalue <- agreed({{ pvalue }}, theirs$pval, log2_error)
  checked$table$nes <- agreed({{ nes }}, ifelse(theirs$NES == 0, NA, theirs$NES), 0.1)
  checked$table$padj <- p.adjust(checked$table$pvalue, "BH")
  remark <- "the scores are fgsea's; p-values and normalized scores are within the sampling error of its estimates"
}
