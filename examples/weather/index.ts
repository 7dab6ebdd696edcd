import { definePlugin } from "glovebox/sdk";

const ENDPOINT = "https://api.api-ninjas.com/v1/weather";

interface Weather {
  temp: number;
  humidity: number;
  wind_speed: number;
}

export default definePlugin({
  async execute(_capability, inputs) {
    const query = new URLSearchParams({ lat: String(inputs.latitude), lon: String(inputs.longitude) });
    // There is no key here. The kernel adds it, as plugin.yaml asks.
    const response = await fetch(`${ENDPOINT}?${query}`);
    if (!response.ok) {
      const message = `The weather service answered ${response.status}: ${await response.text()}`;
      return { error: { code: `HTTP_${response.status}`, message } };
    }
    const { temp, humidity, wind_speed } = (await response.json()) as Weather;
    return { observations: { celsius: temp, humidity_percent: humidity, wind_metres_per_second: wind_speed } };
  },
});
