import moment from "moment";
import "moment/locale/fr.js";

export default async function () {
  const start = moment.utc("2024-01-31").locale("fr");
  return [
    start.clone().add(1, "month").format("LL"),
    start.from("2024-03-01T00:00Z"),
    moment.duration(90, "m").toISOString(),
  ];
}
