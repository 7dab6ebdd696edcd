import ky from "ky";

export default async function () {
  let tries = 0;
  const fetch = async (request) => {
    if (++tries === 1) return new Response("busy", { status: 503 });
    return Response.json({ url: request.url, type: request.headers.get("content-type"), body: await request.json() });
  };
  const options = { fetch, json: { a: 1 }, searchParams: { q: "x y" }, retry: { delay: () => 1 } };
  return [await ky.put("https://api.example.test/items", options).json(), tries];
}
