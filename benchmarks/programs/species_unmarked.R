suppressMessages(library(unmarked))
source("data.R")
n <- ncol(y)
cells <- cbind(site, ave(site, site, FUN = seq_along))
wide <- function(s) replace(matrix(NA, length(elevation), max(cells[, 2])), cells, y[, s])
frame <- unmarkedFrameOccuMulti(
  setNames(lapply(seq_len(n), wide), paste0("sp", seq_len(n))),
  siteCovs = data.frame(elevation = elevation),
  maxOrder = 2
)
states <- c(rep("~elevation", n), rep("~1", choose(n, 2)))
fit <- occuMulti(rep("~1", n), states, frame, maxOrder = 2, silent = TRUE)
print(fit)
cat(fit@opt$convergence, "\n")
