# Writes survey.RData: Rscript survey.R, with the packages haven and bit64.
answers <- data.frame(
  text = c("Cats chase mice, then cats sleep", "Café owners brew strong coffee", NA),
  party = factor(c("Red", "Blue", NA), c("Red", "Blue")),
  region = c("NA", "", NA),
  age = c(20L, NA, 40L),
  voted = c(TRUE, NA, FALSE),
  day = as.Date(c("2024-05-13", NA, "1950-01-02")),
  sent = as.POSIXct(c("2024-05-13 14:05:00", NA, NA), tz = "Europe/Berlin"),
  took = as.difftime(c(1, NA, 36), units = "hours")
)
answers$reply_to <- bit64::as.integer64(c("1500000000000000001", NA, "3"))
answers$agree <- haven::labelled_spss(c(2, 1, 9), c(Yes = 1, No = 2, Refused = 9), na_values = 9)
answers$user <- data.frame(followers = 1:3)
later <- answers[c(2, 1), 1:2]
shorten <- function(text) substr(text, 1, 10)
save(answers, later, shorten, file = "survey.RData")
