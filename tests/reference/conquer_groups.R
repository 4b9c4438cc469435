# Writes conquer_groups.json: conquer's group and sparse-group solutions, and their data.
# From the repository's root: Rscript tests/reference/conquer_groups.R
library(conquer)
set.seed(1000)
numbers <- function(x) paste0("[", paste(signif(x, 10), collapse = ", "), "]")
listed <- function(items) paste0("[\n", paste(items, collapse = ",\n"), "\n]")

draw <- function(n, sizes) {
  group <- sample(rep(seq_along(sizes), sizes))  # so no group's columns are adjacent
  shared <- matrix(rnorm(n * length(sizes)), n)[, group]
  X <- (matrix(rnorm(n * length(group)), n) + shared) %*% diag(runif(length(group), 0.5, 3))
  X[, group == 2] <- exp(X[, group == 2] / 3)
  slopes <- (group <= 3) * rnorm(length(group)) / apply(X, 2, sd)
  list(X = round(X, 2), y = round(as.vector(X %*% slopes) + rt(n, 3), 2), group = group)
}

solve_one <- function(data, penalty, tau, kernel, h, lambda) {
  # The weights are given because conquer's default counts the intercept in the first group.
  fit <- conquer.reg(
    data$X, data$y, lambda, tau, kernel, h, penalty,
    group = data$group, weights = sqrt(tabulate(data$group)), epsilon = 1e-10, iteMax = 1e5
  )
  sprintf(
    '{"penalty": "%s", "tau": %g, "kernel": "%s", "h": %g, "lambda": %g, "coeff": %s}',
    penalty, tau, kernel, h, lambda, numbers(fit$coeff)
  )
}

cases <- merge(
  data.frame(penalty = c("group", "sparse-group")),
  data.frame(
    tau = c(0.5, 0.2, 0.9, 0.5, 0.7),
    kernel = c("Gaussian", "logistic", "uniform", "parabolic", "triangular"),
    h = c(0.5, 0.3, 1, 1.5, 2),
    lambda = c(0.04, 0.03, 0.02, 0.08, 0.05)
  )
)

describe <- function(data) {
  solutions <- do.call(mapply, c(list(solve_one, MoreArgs = list(data = data)), cases))
  sprintf(
    '{"group": %s,\n"y": %s,\n"X": %s,\n"solutions": %s}',
    numbers(data$group), numbers(data$y), listed(apply(data$X, 1, numbers)), listed(solutions)
  )
}

tables <- list(draw(80, c(4, 3, 1, 5, 2, 1)), draw(40, c(5, 2, 3, rep(8, 5), 1)))
text <- '{"conquer": "%s",\n"tables": %s}'
writeLines(
  sprintf(text, packageVersion("conquer"), listed(sapply(tables, describe))),
  "tests/reference/conquer_groups.json"
)
