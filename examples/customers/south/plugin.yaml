id: shop.report
version: 1.0.0
sdk_version: 1
author: South Shop
description: A report on this shop's orders.
entrypoint: index.ts
permissions: [user_data_access]
api: [orders.list, orders.refund]
capabilities:
  - id: report
    description: The largest order, and whether it could be refunded.
