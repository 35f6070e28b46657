// Dynamic occupancy by the forward recursion, in whole vectors of sites. Nine seasons cannot underflow.
data {
  int n_sites, n_seasons, n_repeats;
  matrix[n_sites, 4] X_first;
  matrix[n_sites, 2] X_change;
  array[n_seasons, n_repeats] matrix[n_sites, 3] against;  // times detection, the log-odds against a record
  array[n_seasons] vector[n_sites] if_absent;
}
parameters {
  vector[4] first;
  vector[2] colonization, extinction;
  vector[3] detection;
}
model {
  vector[n_sites] gamma = inv_logit(X_change * colonization);
  vector[n_sites] epsilon = inv_logit(X_change * extinction);
  vector[n_sites] present = inv_logit(X_first * first);
  vector[n_sites] absent = 1 - present;
  for (t in 1:n_seasons) {
    vector[n_sites] one_in = 1 + exp(against[t, 1] * detection);
    for (k in 2:n_repeats) one_in = one_in .* (1 + exp(against[t, k] * detection));
    present = present ./ one_in;
    absent = absent .* if_absent[t];
    if (t < n_seasons) {
      vector[n_sites] gain = absent .* gamma - present .* epsilon;
      present = present + gain;
      absent = absent - gain;
    }
  }
  target += sum(log(present + absent));
  first ~ std_normal();
  colonization ~ std_normal();
  extinction ~ std_normal();
  detection ~ std_normal();
}
