# R's conquer. Jobs and replies are those of worker.py.
library(conquer)

folder <- commandArgs(trailingOnly = TRUE)[1]

read_array <- function(name) {
  path <- file.path(folder, name)
  readBin(path, "double", file.size(path) / 8)
}

resident_bytes <- function(field) {
  1024 * as.numeric(gsub("\\D", "", grep(field, readLines("/proc/self/status"), value = TRUE)))
}

# R's processor clock ticks in milliseconds, so a quick call is timed in a batch.
seconds_per_call <- function(call) {
  start <- sum(proc.time()[1:2])
  calls <- 0
  repeat {
    call()
    calls <- calls + 1
    spent <- sum(proc.time()[1:2]) - start
    if (spent > 0.05) return(spent / calls)
  }
}

# Rows of alpha, the intercept and the slopes, under a group penalty.
at_given_alphas <- function(task, X, y, tau, h, penalty, tol) {
  alphas <- sort(read_array("alphas"))
  group <- read_array("groups") + 1
  # conquer's SDs divide by n - 1, and its sparse-group penalty is twice ours.
  unit <- sqrt(1 - 1 / length(y)) / if (penalty == "sparse_group") 2 else 1
  # Its default weights count the intercept in the first group.
  options <- list(
    X, y, tau = tau, h = h, penalty = sub("_", "-", penalty),
    group = group, weights = sqrt(tabulate(group))
  )
  if (tol > 0) options <- c(options, epsilon = tol, iteMax = 1e5)
  if (task == "single") alphas <- alphas[1]
  function() {
    if (task != "cv") {
      fit <- do.call(conquer.reg, c(options, list(lambda = unit * alphas)))
      return(rbind(alphas, as.matrix(fit$coeff)))
    }
    set.seed(0)
    fit <- do.call(conquer.cv.reg, c(options, list(lambdaSeq = unit * alphas)))
    c(fit$lambda.min / unit, fit$coeff.min)
  }
}

prepare <- function(task, tau, h, penalty, tol) {
  y <- read_array("y")
  X <- matrix(read_array("X"), nrow = length(y))
  if (task != "smoothed") return(at_given_alphas(task, X, y, tau, h, penalty, tol))
  function() {
    set.seed(0)
    c(NaN, conquer.cv.reg(X, y, tau = tau)$coeff.min)
  }
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  job <- strsplit(line, " ")[[1]]
  call <- prepare(job[1], as.numeric(job[2]), as.numeric(job[3]), job[5], as.numeric(job[6]))
  gc()
  cat("5", file = "/proc/self/clear_refs")
  before <- resident_bytes("VmRSS")
  first <- sum(system.time(fits <- call(), gcFirst = FALSE)[1:2])
  peak <- max(resident_bytes("VmHWM") - before, 0)
  times <- if (first > 0.05) first
  while (length(times) < 3 && sum(times) < 0.5) times <- c(times, seconds_per_call(call))
  writeBin(as.vector(fits), file.path(folder, "fits"))
  cat(min(times), peak, "\n")
  flush(stdout())
}
