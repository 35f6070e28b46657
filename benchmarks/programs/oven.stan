// Single-season occupancy with the states summed out, vectorised over visits.
data {
  int n_sites, n_visits;
  matrix[n_sites, 3] X;
  matrix[n_visits, 4] W;
  vector[n_visits] y;
  array[n_visits] int site;
}
transformed data {
  vector[n_visits] sign = 2 * y - 1;
  vector[n_sites] unseen = rep_vector(1, n_sites);
  for (v in 1:n_visits) unseen[site[v]] *= 1 - y[v];
}
parameters {
  vector[3] b;
  vector[4] a;
}
model {
  vector[n_sites] psi = inv_logit(X * b);
  vector[n_visits] record = inv_logit(sign .* (W * a));
  vector[n_sites] if_present = psi;
  for (v in 1:n_visits) if_present[site[v]] *= record[v];
  target += sum(log(if_present + unseen .* (1 - psi)));
  [b[1], a[1]] ~ logistic(0, 1);
  append_row(b[2:], a[2:]) ~ std_normal();
}
