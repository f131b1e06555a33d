# The paper does not give its asymmetric map. Does a map of look-alike lesions hurt as much as the cyclic one?
name: dermamnist-look-alikes
data: dermamnist
noise:
  - {name: asymmetric, label: cyclic}
  - {name: asymmetric, label: look-alike, map: {mel: nv, nv: mel, bkl: mel, akiec: bcc, bcc: akiec}}
rates: [0.2, 0.4]
seeds: [21, 22, 23, 24, 25]
