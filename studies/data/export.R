# Writes the example data from the R packages that publish it. Run it in this folder.
take <- function(name, package) {
  found <- new.env()
  data(list = name, package = package, envir = found)
  found[[name]]
}
save_csv <- function(frame, file) write.csv(frame, file, row.names = FALSE, quote = FALSE)

save_csv(airquality, "airquality.csv")
save_csv(cars, "cars.csv")
save_csv(iris, "iris.csv")
save_csv(cbind(car = rownames(mtcars), mtcars), "mtcars.csv")
save_csv(take("kidiq", "rstanarm"), "kidiq.csv")
save_csv(take("Boston", "ISLR2"), "boston.csv")
save_csv(take("quine", "MASS"), "quine.csv")
save_csv(take("birthwt", "MASS"), "birthwt.csv")
save_csv(take("sleepstudy", "lme4"), "sleepstudy.csv")
usair <- take("usair", "gamlss.data")
names(usair) <- c("so2", "temp", "firms", "population", "wind", "rain", "wet_days")
save_csv(usair, "usair.csv")
