data: sales.csv
id: order
center: [ads]
models:
  curved: log(sales) ~ poly(price, 2) + ads + region
predict: next.csv
stability: off
