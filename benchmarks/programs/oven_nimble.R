suppressMessages(library(nimble))
source("data.R")
code <- nimbleCode({
  for (k in 1:3) b[k] ~ dnorm(0, 1)
  for (k in 1:4) a[k] ~ dnorm(0, 1)
  for (i in 1:n_sites) z[i] ~ dbern(ilogit(inprod(X[i, 1:3], b[1:3])))
  for (v in 1:n_visits) y[v] ~ dbern(z[site[v]] * ilogit(inprod(W[v, 1:4], a[1:4])))
})
model <- nimbleModel(
  code,
  constants = list(n_sites = n_sites, n_visits = n_visits, site = site),
  data = list(y = y, X = X, W = W),
  inits = list(z = rep(1, n_sites), b = rep(0, 3), a = rep(0, 4))
)
compiled <- compileNimble(model, buildMCMC(model, monitors = c("a", "b")))[[2]]
time <- system.time(
  draws <- runMCMC(compiled, niter = 5000, nburnin = 1000, nchains = 4, setSeed = 1:4, progressBar = FALSE)
)
columns <- c(sprintf("b[%d]", 1:3), sprintf("a[%d]", 1:4))
write.table(do.call(rbind, draws)[, columns], "draws.csv", sep = ",", row.names = FALSE, col.names = FALSE)
cat("\n", time[["user.self"]] + time[["sys.self"]], "\n")
