# Real C5.0 for trees.py. Arguments: a CSV whose label is `class`; a CSV with a column for each split,
# where 1 marks a training row and 2 a test row; "tree" or "rules"; fits to time.
# Prints a line for each split: accuracy, size, and the least CPU seconds spent in the C routine.
suppressMessages(library(C50))
arguments <- commandArgs(trailingOnly = TRUE)
rows <- read.csv(arguments[1], na.strings = "", stringsAsFactors = TRUE)
varied <- vapply(rows, function(column) length(unique(na.omit(column))) > 1, TRUE) # C5.0 stops at a constant.
x <- rows[names(rows) != "class" & varied]

# C5.0 reads its input as text, where some marks have a meaning, so every name becomes a plain one.
plain <- function(column) factor(column, labels = paste0("v", seq_along(levels(factor(column)))))
x[] <- lapply(x, function(column) if (is.numeric(column)) column else plain(column))
names(x) <- paste0("a", seq_along(x))
y <- plain(rows$class)

seconds <- c()
timed <- function(...) {
  list(...) # Build the arguments first: that is R's work, not C5.0's.
  seconds <<- c(seconds, sum(system.time(result <- base::.C(...))[1:2]))
  result
}
fit <- getS3method("C5.0", "default")
environment(fit) <- list2env(list(.C = timed), parent = asNamespace("C50"))

for (split in read.csv(arguments[2])) {
  seconds <- c()
  train <- bitwAnd(split, 1L) > 0
  test <- bitwAnd(split, 2L) > 0
  for (again in seq_len(as.integer(arguments[4]))) {
    model <- fit(
      x[train, , drop = FALSE], y[train],
      rules = arguments[3] == "rules", control = C5.0Control(subset = FALSE)
    )
  }
  cat(mean(predict(model, x[test, , drop = FALSE]) == y[test]), sum(model$size), min(seconds), "\n")
}
