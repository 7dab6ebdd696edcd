import { addBusinessDays, differenceInCalendarDays, endOfMonth, format, formatDistance, parseISO } from "date-fns";

export default async function () {
  const ordered = parseISO("2024-02-09T12:00:00");
  const delivered = addBusinessDays(ordered, 7);
  return {
    delivered: format(delivered, "EEEE, d MMMM yyyy"),
    days: differenceInCalendarDays(delivered, ordered),
    distance: formatDistance(delivered, ordered),
    invoiceDue: format(endOfMonth(delivered), "yyyy-MM-dd"),
  };
}
