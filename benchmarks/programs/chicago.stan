// Two species with joint detection. States are summed out, and visits are collapsed to counts by site.
// --O1 makes each whole vector one node of the gradient's graph. A loop over sites, or append_row, undoes that.
data {
  int<lower=1> n_sites;
  matrix[n_sites, 2] X;
  matrix[n_sites, 4] days;  // on which the camera saw neither, the first, the second, both
}
transformed data {
  vector[n_sites] n_days = days * rep_vector(1, 4);
  vector[n_sites] first_days = days[:, 2] + days[:, 4];
  vector[n_sites] second_days = days[:, 3] + days[:, 4];
  vector[n_sites] no_first, no_second;
  for (i in 1:n_sites) {
    no_first[i] = first_days[i] == 0;
    no_second[i] = second_days[i] == 0;
  }
  vector[n_sites] neither = no_first .* no_second;
  row_vector[2] first_total = first_days' * X;
  row_vector[2] second_total = second_days' * X;
  row_vector[2] both_total = days[:, 4]' * X;
}
parameters {
  vector[2] f1, f2, f12;  // occupancy
  vector[2] g1, g2, g12;  // detection
}
model {
  vector[n_sites] first = exp(X * f1);
  vector[n_sites] second = exp(X * f2);
  vector[n_sites] both = exp(X * (f1 + f2 + f12));
  vector[n_sites] sum_first = 1 + exp(X * g1);
  vector[n_sites] odds_second = exp(X * g2);
  vector[n_sites] sum_both = sum_first + odds_second + exp(X * (g1 + g2 + g12));
  vector[n_sites] records = both .* exp(-n_days .* log(sum_both))
                            + no_second .* first .* exp(-n_days .* log(sum_first))
                            + no_first .* second .* exp(-n_days .* log(1 + odds_second)) + neither;
  target += first_total * g1 + second_total * g2 + both_total * g12;
  target += sum(log(records ./ (1 + first + second + both)));
  f1 ~ logistic(0, 1);
  f2 ~ logistic(0, 1);
  f12 ~ logistic(0, 1);
  g1 ~ logistic(0, 1);
  g2 ~ logistic(0, 1);
  g12 ~ logistic(0, 1);
}
