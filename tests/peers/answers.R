# What unmarked and mgcv make of the surveys that surveys.py simulates. Run it from this folder.
# It needs unmarked 1.5.1 or later: the colext of 1.5.0 departs from a plain sum over the paths, most of all with gaps.
suppressMessages({
  library(unmarked)
  library(mgcv)
})

survey <- function(name) {
  table <- read.csv(file.path("surveys", paste0(name, ".csv")))
  columns <- function(kind) unname(as.matrix(table[grep(paste0("^", kind, "[0-9]"), names(table))]))
  list(y = columns("y"), siteCovs = table["x"], obsCovs = list(w = columns("w")))
}
frame <- function(maker, name, ...) do.call(maker, modifyList(survey(name), list(...)))

species <- survey("species")
trio <- unmarkedFrameOccuMulti(
  list(a = species$y[, 1:4], b = species$y[, 5:8], c = species$y[, 9:12]),
  species$siteCovs, list(w = species$obsCovs$w[, 1:4])
)
counted <- frame(unmarkedFramePCount, "individuals")
timed <- frame(unmarkedFrameOccuTTD, "times", surveyLength = 10)
rings <- frame(
  unmarkedFrameDS, "distances",
  obsCovs = NULL, dist.breaks = c(0, 25, 50, 75, 100), survey = "point", unitsIn = "m"
)

models <- alist(
  occu = occu(~w ~ x, frame(unmarkedFrameOccu, "detections")),
  occuMulti = occuMulti(rep("~w", 3), c(rep("~x", 4), "~1", "~1"), trio, maxOrder = 2),
  colext = colext(~x, ~x, ~1, ~w, frame(unmarkedMultFrame, "seasons", numPrimary = 3)),
  goccu = goccu(~x, ~1, ~w, frame(unmarkedMultFrame, "units", numPrimary = 3)),
  occuFP = occuFP(~w, ~1, stateformula = ~x, data = frame(unmarkedFrameOccuFP, "mistakes", type = c(0, 4, 0))),
  occuMS = occuMS(c("~w", "~1", "~w"), c("~x", "~x"), data = frame(unmarkedFrameOccuMS, "states")),
  occuRN = occuRN(~w ~ x, frame(unmarkedFrameOccu, "any_individual"), K = 150),
  pcount_P = pcount(~w ~ x, counted, K = 300),
  pcount_NB = pcount(~w ~ x, counted, K = 600, mixture = "NB"),
  pcount_ZIP = pcount(~w ~ x, counted, K = 300, mixture = "ZIP"),
  occuCOP = occuCOP(frame(unmarkedFrameOccuCOP, "events", L = matrix(1, 70, 1)), ~x, ~w),
  multinomPois = multinomPois(~w ~ x, frame(unmarkedFrameMPois, "removals", type = "removal")),
  distsamp = distsamp(~x ~ x, rings, output = "abund"),
  occuTTD = occuTTD(~x, detformula = ~w, data = timed, ttdDist = "weibull")
)

fitted <- function(name, ...) suppressWarnings(eval(as.call(c(as.list(models[[name]]), se = FALSE, list(...)))))

# The log-likelihood at the estimates, and at two points near them.
answer <- function(name) {
  best <- fitted(name)
  rows <- lapply(0:2, function(point) {
    values <- round(unname(best@opt$par) + 0.3 * sin(point * seq_along(best@opt$par)), 3)
    loss <- if (name == "colext") { # which ignores its starts
      best@nllFun(values)
    } else {
      fitted(name, starts = values, control = list(maxit = 0))@negLogLike
    }
    data.frame(model = name, coefficients = paste(values, collapse = " "), log_likelihood = -c(loss))
  })
  do.call(rbind, rows)
}
write.csv(do.call(rbind, lapply(names(models), answer)), "answers/unmarked.csv", row.names = FALSE)

# Each basis at all the points, from the first 40; then its penalties.
points <- read.csv("surveys/points.csv")
smooths <- c(
  "s(x, k=6)", "s(x, k=6, bs='cr')", "s(x, k=6, bs='cc')",
  "s(x, y, k=8)", "s(x, y, k=8, bs='ds', m=c(1, 0.5))", "te(x, y, k=3)"
)
bases <- lapply(smooths, function(term) {
  smooth <- smoothCon(eval(str2lang(term)), points[1:40, ], absorb.cons = TRUE)[[1]]
  parts <- c(list(PredictMat(smooth, points)), smooth$S)
  data.frame(
    term = term,
    part = rep(seq_along(parts) - 1, sapply(parts, nrow)),
    values = apply(signif(do.call(rbind, parts), 12), 1, paste, collapse = " ")
  )
})
write.csv(do.call(rbind, bases), "answers/mgcv.csv", row.names = FALSE)
writeLines(
  c(R.version.string, sapply(c("unmarked", "mgcv"), function(name) paste(name, packageVersion(name)))),
  "answers/versions.txt"
)
