// Two species with joint detection. States are summed out, and visits are collapsed to counts by site.
data {
  int<lower=1> n_sites;
  matrix[n_sites, 2] X;
  matrix[n_sites, 4] days;  // on which the camera saw neither, the first, the second, both
}
transformed data {
  vector[n_sites] n_days = days * rep_vector(1, 4);
  vector[n_sites] first_days = days[:, 2] + days[:, 4];
  vector[n_sites] second_days = days[:, 3] + days[:, 4];
}
parameters {
  matrix[2, 3] occupancy;
  matrix[2, 3] detection;
}
model {
  matrix[n_sites, 3] f = X * occupancy;
  matrix[n_sites, 3] g = X * detection;
  to_vector(occupancy) ~ logistic(0, 1);
  to_vector(detection) ~ logistic(0, 1);
  target += dot_product(first_days, g[:, 1]) + dot_product(second_days, g[:, 2]) + dot_product(days[:, 4], g[:, 3]);
  for (i in 1:n_sites) {
    real f_both = sum(f[i]);
    real total = f_both - n_days[i] * log_sum_exp([0, g[i, 1], g[i, 2], sum(g[i])]);
    if (second_days[i] == 0) total = log_sum_exp(total, f[i, 1] - n_days[i] * log1p_exp(g[i, 1]));
    if (first_days[i] == 0) total = log_sum_exp(total, f[i, 2] - n_days[i] * log1p_exp(g[i, 2]));
    if (first_days[i] + second_days[i] == 0) total = log1p_exp(total);
    target += total - log_sum_exp([0, f[i, 1], f[i, 2], f_both]);
  }
}
