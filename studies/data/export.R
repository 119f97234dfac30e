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

# Tropicana Premium, 64 oz, in four stores that have every week. Sales and prices are by the ounce.
juice <- subset(take("orangeJuice", "bayesm")$yx, brand == 1 & store %in% c(54, 101, 122, 124))
juice <- with(juice[order(juice$week, juice$store), ], data.frame(
  week = as.Date("1989-09-14") + 7 * (week - 1), store, cartons = round(exp(logmove) / 64),
  price = round(64 * price1, 2), coupon = deal, feature = round(feat, 2)
))
save_csv(juice, "juice.csv")
