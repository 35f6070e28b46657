// Single-season occupancy with the states summed out, in whole vectors of sites.
data {
  int n_sites, n_repeats;
  matrix[n_sites, 3] X;
  array[n_repeats] matrix[n_sites, 4] against;  // times a, the log-odds against a visit's record
  vector[n_sites] if_absent;
}
parameters {
  vector[3] b;
  vector[4] a;
}
model {
  vector[n_sites] odds = exp(X * b);
  vector[n_sites] one_in = 1 + exp(against[1] * a);
  for (k in 2:n_repeats) one_in = one_in .* (1 + exp(against[k] * a));
  target += sum(log((odds ./ one_in + if_absent) ./ (1 + odds)));
  b ~ std_normal();
  a ~ std_normal();
}
