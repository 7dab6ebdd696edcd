id: acme.weather
version: 1.0.0
sdk_version: 1
author: Acme
description: The weather now at any place, from API Ninjas.
type: retrieval
entrypoint: index.ts
permissions: [network_access]
network: [api.api-ninjas.com]
secrets:
  api_key: { hosts: [api.api-ninjas.com], header: X-Api-Key }
capabilities:
  - id: weather.now
    description: Temperature, humidity and wind at a place, as they are now.
    input_schema:
      - { name: latitude, type: number, description: Degrees north }
      - { name: longitude, type: number, description: Degrees east }
    output_schema: { celsius: number, humidity_percent: number, wind_metres_per_second: number }
    example: { latitude: 51.5, longitude: -0.12 }
