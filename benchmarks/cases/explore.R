# What `bulkit explore` does to paired counts, as an R user would write it. Arguments: counts, sheet, folder.
suppressPackageStartupMessages({
  library(edgeR)
  library(ggplot2)
})
arguments <- commandArgs(trailingOnly = TRUE)
counts <- as.matrix(read.csv(arguments[1], row.names = 1))
sheet <- read.csv(arguments[2], row.names = 1, stringsAsFactors = TRUE)[colnames(counts), ]
dir.create(arguments[3], showWarnings = FALSE)
setwd(arguments[3])

logged <- log2(cpm(counts) + 1)
variance <- rowSums((logged - rowMeans(logged))^2) / (ncol(logged) - 1)
variable <- logged[variance >= quantile(variance, 0.75), ]
pca <- prcomp(t(variable))
tree <- hclust(dist(t(variable)))
samples <- data.frame(
  sample = colnames(counts), sheet, pca$x,
  size = colSums(counts), detected = colSums(counts > 0), correlation = apply(cor(variable), 1, median)
)
tests <- expand.grid(component = paste0("PC", 1:5), column = c("dex", "celltype"), stringsAsFactors = FALSE)
fits <- Map(function(pc, column) lm(samples[[pc]] ~ samples[[column]]), tests$component, tests$column)
tests$r2 <- sapply(fits, function(fit) summary(fit)$r.squared)
tests$padj <- p.adjust(sapply(fits, function(fit) anova(fit)[1, 5]), "BH")

genes <- DGEList(counts, group = sheet$dex)
genes <- calcNormFactors(genes[filterByExpr(genes), , keep.lib.sizes = FALSE])
design <- model.matrix(~ dex + celltype, sheet)
span <- chooseLowessSpan(nrow(genes), small.n = 50, min.span = 0.3, power = 1 / 3) # voom's default since limma 3.66
ranking <- topTable(eBayes(lmFit(voom(genes, design, span = span), design)), "dextreated", number = Inf)

write.csv(samples, "samples.csv")
write.csv(pca$rotation, "loadings.csv")
write.csv(tests, "associations.csv")
write.csv(ranking, "ranking.csv")
saveRDS(list(counts, logged, pca, tree, ranking), "analysis.rds", compress = FALSE)

top <- as.data.frame.table(t(scale(t(logged[rownames(ranking)[1:30], ]))))
shares <- data.frame(component = seq_along(pca$sdev), share = pca$sdev^2 / sum(pca$sdev^2))
pdf("report.pdf")
ggplot(samples, aes(PC1, PC2, colour = dex)) + geom_point()
ggplot(samples, aes(sample, correlation, colour = dex)) + geom_point()
ggplot(samples, aes(sample, size, fill = dex)) + geom_col()
ggplot(samples, aes(PC2, PC3, colour = celltype)) + geom_point()
ggplot(tests, aes(component, column, fill = r2)) + geom_tile()
ggplot(ranking, aes(logFC, -log10(P.Value), colour = adj.P.Val < 0.05)) + geom_point()
ggplot(ranking, aes(P.Value)) + geom_histogram(bins = 20)
ggplot(top, aes(Var2, Var1, fill = Freq)) + geom_tile()
ggplot(shares, aes(component, share)) + geom_col()
plot(tree)
invisible(dev.off())
cat(format(sum(ranking$adj.P.Val < 0.05), big.mark = ","), "genes differ")
