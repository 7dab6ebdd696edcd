id: shop.report
version: 1.0.0
sdk_version: 1
author: North Shop
description: A report on this shop's orders.
entrypoint: index.ts
permissions: [user_data_access]
api: [orders.list]
capabilities:
  - id: report
    description: What the orders add up to.
