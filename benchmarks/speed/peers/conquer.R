# R's conquer at its default tolerance. Jobs and replies are those of worker.py.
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

prepare <- function(task, tau, h, kernel) {
  y <- read_array("y")
  X <- matrix(read_array("X"), nrow = length(y))
  to_lambda <- sqrt(1 - 1 / length(y))  # conquer's standard deviations divide by n - 1
  lambda <- read_array("alphas") * to_lambda
  if (task == "single") lambda <- tail(lambda, 1)
  kernel <- switch(kernel, gaussian = "Gaussian", epanechnikov = "parabolic", kernel)
  function() {
    set.seed(0)
    if (task %in% c("single", "path")) {
      fit <- conquer.reg(X, y, lambda, tau, kernel, h)
      rbind(fit$lambda / to_lambda, as.matrix(fit$coeff))
    } else if (task == "cv") {
      fit <- conquer.cv.reg(X, y, lambda, tau, kernel, h)
      c(fit$lambda.min / to_lambda, fit$coeff.min)
    } else {  # against a transfer method: the pooled rows, with conquer's own tuning
      c(NaN, conquer.cv.reg(X, y, tau = tau)$coeff.min)
    }
  }
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  job <- strsplit(line, " ")[[1]]
  call <- prepare(job[1], as.numeric(job[2]), as.numeric(job[3]), job[4])
  gc()
  cat("5", file = "/proc/self/clear_refs")
  before <- resident_bytes("VmRSS")
  first <- sum(system.time(fits <- call(), gcFirst = FALSE)[1:2])
  peak <- max(resident_bytes("VmHWM") - before, 0)
  times <- if (first > 0.05) first
  while (length(times) < 3 && sum(times) < 1.5) times <- c(times, seconds_per_call(call))
  writeBin(as.vector(fits), file.path(folder, "fits"))
  cat(min(times), peak, "\n")
  flush(stdout())
}
