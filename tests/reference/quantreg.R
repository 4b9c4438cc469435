# Writes quantreg.json: R's standard errors and tests on the tables that tests/test_quantreg.py reads.
# From the repository's root:
#   .venv/bin/python tests/test_quantreg.py /tmp && Rscript tests/reference/quantreg.R /tmp
library(quantreg)
set.seed(1000)
folder <- commandArgs(trailingOnly = TRUE)[1]
taus <- c(0.25, 0.5, 0.75)
numbers <- function(x) paste0("[", paste(signif(x, 6), collapse = ", "), "]")
rows <- function(x) paste0("[", paste(sapply(x, numbers), collapse = ", "), "]")
chi_squared <- function(test) c(test$table$Tn * test$table$ndf, test$table$ndf)

describe <- function(name, term) {
  table <- read.csv(file.path(folder, paste0(name, ".csv")))
  columns <- setdiff(names(table), c("y", "group"))
  full <- lapply(taus, function(tau) rq(reformulate(columns, "y"), tau, table))
  errors <- function(fit) {
    if (is.null(table$group)) return(summary(fit, se = "nid")$coefficients[, 2])
    summary(fit, se = "boot", cluster = table$group, R = 2000)$coefficients[, 2]
  }
  parts <- c(estimate = rows(lapply(full, coef)), std_err = rows(lapply(full, errors)))
  if (is.null(table$group)) {
    without <- rq(reformulate(setdiff(columns, term), "y"), 0.5, table)
    parts["term"] <- numbers(chi_squared(anova(full[[2]], without)))
    parts["across"] <- numbers(chi_squared(do.call(anova, full)))
  }
  paste0('  "', name, '": {\n', paste0('    "', names(parts), '": ', parts, collapse = ",\n"), "\n  }")
}

tables <- c(
  describe("simulated", c("b", "c")),
  describe("wages", c("northeast", "south", "west")),
  describe("clustered"),
  describe("panel")
)
version <- paste0('  "quantreg": "', packageVersion("quantreg"), '"')
writeLines(c("{", paste(c(version, tables), collapse = ",\n"), "}"), "tests/reference/quantreg.json")
