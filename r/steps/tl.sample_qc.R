# Flags for samples that are shallow, far from all others, or more like another group than their own.
tl.sample_qc <- function(x, value_scale, take_log, group = NULL, sheet = NULL, technical = NULL,
                         excuse_few_replicates = FALSE) {
  n <- ncol(x)
  limit_of <- function(ratios, least) max(least, exp(3.5 * mad(log(pmax(ratios, 1e-9)), center = 0)))
  counts <- value_scale == "counts"
  size <- if (counts) colSums(x, na.rm = TRUE) else rep(NA_real_, n)
  detected <- colSums(if (take_log) x > 0 else !is.na(x), na.rm = TRUE)
  shortfall <- median(detected) / pmax(detected, 0.5)

  # Samples are compared on their best-expressed genes.
  if (counts) x <- sweep(x, 2, ifelse(size > 0, median(size[size > 0]) / size, 1), "*")
  level <- rowMeans(x, na.rm = TRUE)
  level[is.na(level)] <- -Inf
  cut <- sort(level, decreasing = TRUE)[min(10000, nrow(x))]
  if (counts && sum(level >= 20) >= 100) cut <- max(cut, 20)
  x <- x[level >= cut - 1e-9 * abs(cut), , drop = FALSE]
  if (take_log) x <- log2(pmax(x, 0) + 1)
  between <- 1 - suppressWarnings(cor(x, use = if (anyNA(x)) "pairwise.complete.obs" else "everything"))
  between[is.na(between)] <- 1
  diag(between) <- 0

  # An outlier is far from even its nearest neighbours, with steady genes counting most.
  centred <- scale(x, scale = FALSE)
  variance <- apply(centred, 1, var, na.rm = TRUE)
  variance[is.na(variance)] <- 0
  apart <- as.matrix(dist(t(centred / sqrt(variance + max(median(variance) * min(1, 12 / n), 1e-9)))))^2 / nrow(x)
  apart[is.na(apart)] <- max(apart, na.rm = TRUE)
  neighbour <- apply(apart, 1, function(row) order(row)[2 + min(n %/% 20, 2)])
  reach <- apart[cbind(seq_len(n), neighbour)]
  judged <- n >= 4 && median(reach) >= 1e-9
  distance <- if (judged) reach / median(reach) else rep(NA_real_, n)
  limit <- if (judged) min(limit_of(distance, 1.5), 4) else NA_real_
  outlier <- judged & distance > limit
  # The least detour through a sample estimates its distance to an exact replicate.
  own_distance <- function(i, from, to) min(outer(apart[i, from], apart[i, to], "+") - apart[from, to, drop = FALSE])
  sound <- which(!outlier)
  for (i in which(outlier)) if (n < 20) {
    outlier[i] <- own_distance(i, -i, -i) > reach[i]
  } else if (excuse_few_replicates) {
    own <- own_distance(i, neighbour[i], sound)
    outlier[i] <- own <= 0 || own > max(limit * median(reach), 0.75 * reach[i])
  }

  # Labels are predicted from the other samples by kernel ridge regression; doubtful ones are set aside first.
  check_labels <- function(between, labels) {
    m <- length(labels)
    names <- unique(labels)
    own <- match(labels, names)
    members <- outer(own, seq_along(names), "==") + 0
    held_out <- function(trusted, ridge = 0.03) {
      k <- seq_len(sum(trusted))
      inverse <- solve(rbind(cbind(diag(ridge, length(k)) - between[trusted, trusted], 1), c(k * 0 + 1, 0)))
      weights <- inverse[, k] %*% members[trusted, ]
      scores <- cbind(-between[, trusted], 1) %*% weights
      scores[trusted, ] <- members[trusted, ] - weights[k, ] / diag(inverse)[k]
      scores
    }
    leads <- function(scores) ifelse(members == 1, -Inf, round((scores - rowSums(scores * members)) / 1e-9) * 1e-9)
    set_aside <- function(ridge) {
      trusted <- rep(TRUE, m)
      spare <- pmin(colSums(members) - 2, (colSums(members) - 1) %/% 2)
      repeat {
        lead <- apply(leads(held_out(trusted, ridge)), 1, max)
        before <- sum(!trusted)
        most <- min(before + max(1, m %/% 25), max(2, m %/% 4))
        for (i in order(-lead)) if (sum(!trusted) < most && lead[i] > 0 && trusted[i] && spare[own[i]] > 0) {
          trusted[i] <- FALSE
          spare[own[i]] <- spare[own[i]] - 1
        }
        if (sum(!trusted) == before) return(trusted)
      }
    }
    with_partners <- function(sure, rival, position, candidates) { # The other half of a swap needs less evidence.
      wrong <- sure
      for (i in which(sure)) {
        forth <- own == own[i] & rival == rival[i]
        back <- own == rival[i] & rival == own[i]
        partners <- which(back & candidates & !sure)
        if (sum(sure & forth) > sum(sure & back)) wrong[partners[which.max(position[partners])]] <- TRUE
      }
      wrong
    }
    confirm <- function(trusted) {
      repeat {
        scores <- held_out(trusted)
        rival <- apply(leads(scores), 1, which.max)
        position <- rep(NA_real_, m)
        wrong <- rep(FALSE, m)
        for (i in seq_len(m)) {
          contrast <- scores[, rival[i]] - scores[, own[i]]
          here <- contrast[trusted & own == own[i]]
          there <- contrast[trusted & own == rival[i]]
          gap <- mean(there) - mean(here)
          if (gap < 0.1) next
          deviations <- c(here - mean(here), there - mean(there))
          scatter <- sqrt(sum(deviations^2) / (length(deviations) - 2)) / gap
          position[i] <- (contrast[i] - mean(here)) / gap
          wrong[i] <- !trusted[i] && position[i] > max(0.55, -qnorm(0.05 / m) * scatter)
        }
        wrong <- with_partners(wrong, rival, position, !trusted & position > 0.45)
        if (all(trusted | wrong)) break
        trusted <- !wrong
      }
      error <- sum((scores - outer(ifelse(wrong, rival, own), seq_along(names), "=="))^2)
      wrong <- with_partners(wrong, rival, position, position > 0.55)
      list(position = position, resembles = ifelse(wrong, names[rival], NA), error = error)
    }
    stiff <- confirm(set_aside(1))
    flexible <- confirm(set_aside(0.03))
    if (flexible$error < stiff$error) flexible else stiff
  }
  labels <- if (is.null(group)) rep(NA, n) else as.character(group)
  labels[outlier | trimws(labels) == ""] <- NA
  used <- !is.na(labels) & labels %in% labels[duplicated(labels)]
  position <- rep(NA_real_, n)
  resembles <- rep(NA_character_, n)
  if (length(unique(labels[used])) >= 2 && median(between[used, used]) >= 1e-9) {
    check <- check_labels(between[used, used] / median(between[used, used]), labels[used])
    position[used] <- check$position
    resembles[used] <- check$resembles
  }

  # In a small study, a batch excuses a suspect that is far from the rival's samples of other batches.
  follows <- rep(NA_character_, n)
  excused <- rep(FALSE, n)
  for (column in seq_along(sheet)) for (i in which(!is.na(resembles) & !excused)) {
    batch <- as.character(sheet[[column]])
    mates <- batch %in% batch[i] & !is.na(batch) & trimws(batch) != ""
    own <- is.na(resembles) & labels %in% labels[i]
    rival <- is.na(resembles) & labels %in% resembles[i]
    if (!any(rival & mates) || any(own & mates)) next
    midway <- (mean(between[i, rival & mates]) + mean(between[i, own])) / 2
    excused[i] <- if (any(rival & !mates)) n < 20 && mean(between[i, rival & !mates]) > midway else technical[[column]]
    if (excused[i] || is.na(follows[i])) follows[i] <- names(sheet)[column]
  }

  table <- data.frame(
    library_size = unname(size),
    detected_genes = as.integer(detected),
    correlation = vapply(seq_len(n), function(i) 1 - median(between[i, -i]), 0),
    nearest_correlation = vapply(seq_len(n), function(i) 1 - min(between[i, -i]), 0),
    distance = unname(distance),
    label_position = position,
    resembles = resembles,
    follows = follows,
    few_reads = unname(counts & (size < median(size) / 4 | size == 0)),
    few_genes = unname(shortfall > limit_of(shortfall, 1 / 0.75)),
    outlier = unname(outlier),
    mislabelled = !is.na(resembles) & !excused
  )
  table$flagged <- table$few_reads | table$few_genes | table$outlier | table$mislabelled
  list(table = table, summary = list(n_genes = nrow(x), distance_limit = limit))
}
