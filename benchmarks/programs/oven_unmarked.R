suppressMessages(library(unmarked))
source("data.R")
cells <- cbind(site, ave(site, site, FUN = seq_along))
wide <- function(values) replace(matrix(NA, n_sites, max(cells[, 2])), cells, values)
frame <- unmarkedFrameOccu(
  wide(y),
  siteCovs = data.frame(x1 = X[, 2], x2 = X[, 3]),
  obsCovs = list(w1 = wide(W[, 2]), w2 = wide(W[, 3]), w3 = wide(W[, 4]))
)
fit <- occu(~ w1 + w2 + w3 ~ x1 + x2, frame)
print(fit)
cat(fit@opt$convergence, "\n")
