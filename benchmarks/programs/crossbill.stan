// Dynamic occupancy by the forward recursion, in probabilities: nine seasons cannot underflow.
data {
  int n_sites, n_seasons, n_visits;
  matrix[n_sites, 4] X_first;
  matrix[n_sites, 2] X_change;
  matrix[n_visits, 3] W;
  vector[n_visits] y;
  array[n_visits] int unit;  // site by season, the season changing fastest
}
transformed data {
  vector[n_visits] sign = 2 * y - 1;
  vector[n_sites * n_seasons] unseen = rep_vector(1, n_sites * n_seasons);
  for (v in 1:n_visits) unseen[unit[v]] *= 1 - y[v];
}
parameters {
  vector[4] first;
  vector[2] colonization, extinction;
  vector[3] detection;
}
model {
  vector[n_sites] psi = inv_logit(X_first * first);
  vector[n_sites] gamma = inv_logit(X_change * colonization);
  vector[n_sites] epsilon = inv_logit(X_change * extinction);
  vector[n_visits] record = inv_logit(sign .* (W * detection));
  vector[n_sites * n_seasons] if_present = rep_vector(1, n_sites * n_seasons);
  vector[n_sites] likelihood;
  for (v in 1:n_visits) if_present[unit[v]] *= record[v];
  for (i in 1:n_sites) {
    real present = psi[i];
    real absent = 1 - psi[i];
    for (t in 1:n_seasons) {
      if (t > 1) {
        real gain = absent * gamma[i] - present * epsilon[i];
        present += gain;
        absent -= gain;
      }
      present *= if_present[(i - 1) * n_seasons + t];
      absent *= unseen[(i - 1) * n_seasons + t];
    }
    likelihood[i] = present + absent;
  }
  target += sum(log(likelihood));
  [first[1], colonization[1], extinction[1], detection[1]] ~ logistic(0, 1);
  append_row(append_row(first[2:], detection[2:]), [colonization[2], extinction[2]]') ~ std_normal();
}
