import axios from "axios";

export default async function () {
  const adapter = async (config) => {
    const echo = {
      url: axios.getUri(config),
      method: config.method,
      team: config.headers["X-Team"],
      body: config.data,
    };
    return { status: 201, statusText: "Created", headers: {}, config, data: JSON.stringify(echo) };
  };
  const client = axios.create({ baseURL: "https://api.example.test/v1", adapter });
  client.interceptors.request.use((config) => {
    config.headers["X-Team"] = "support";
    return config;
  });
  const response = await client.post("/tickets", { title: "Printer jam" }, { params: { notify: "on call" } });
  return { status: response.status, data: response.data };
}
