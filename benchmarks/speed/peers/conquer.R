# R's conquer.cv.reg at its defaults. Jobs and replies are those of worker.py.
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

prepare <- function(tau) {
  y <- read_array("y")
  X <- matrix(read_array("X"), nrow = length(y))
  function() {
    set.seed(0)
    c(NaN, conquer.cv.reg(X, y, tau = tau)$coeff.min)
  }
}

input <- file("stdin", "r")
while (length(line <- readLines(input, 1))) {
  job <- strsplit(line, " ")[[1]]
  call <- prepare(as.numeric(job[2]))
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
