import dayjs from "dayjs";
import "dayjs/locale/de.js";
import timezone from "dayjs/plugin/timezone.js";
import utc from "dayjs/plugin/utc.js";

export default async function () {
  dayjs.extend(utc);
  dayjs.extend(timezone);
  return dayjs
    .utc("2024-03-30T23:30:00Z")
    .add(3, "hour")
    .tz("Europe/Berlin")
    .locale("de")
    .format("dddd D MMMM HH:mm Z");
}
