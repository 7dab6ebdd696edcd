import { DateTime } from "luxon";

export default async function () {
  const departure = DateTime.fromISO("2024-03-30T22:15", { zone: "Europe/Berlin", locale: "en-US" });
  const arrival = departure.plus({ hours: 12, minutes: 40 }).setZone("Asia/Tokyo");
  return {
    arrival: arrival.toISO(),
    label: arrival.toFormat("cccc d LLLL yyyy, HH:mm"),
    flight: arrival.diff(departure, ["hours", "minutes"]).toObject(),
    nextDayOffset: departure.plus({ days: 1 }).offset,
  };
}
