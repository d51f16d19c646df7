// Keeps ages counting, and shows times in the viewer's zone. The server writes them all in UTC.

// Ages follow the server's clock, since the browser's may be wrong.
const clockOffset = Number(document.body.dataset.now) - Date.now();

// A time in a sentence: as "Sat 2030-01-05 22:00 UTC", with or without weekday and seconds, or in RFC 3339.
const STAMP = /\b((?:Mon|Tue|Wed|Thu|Fri|Sat|Sun) )?(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d)(:\d\d)?(?: UTC|Z)\b/g;
// What is copied, typed or quoted stays as it is, and so does a tooltip.
const VERBATIM = "time, pre, code, q, textarea, select, svg, .diff, .tag, [data-utc]";

const format = new Intl.DateTimeFormat("en", {
  weekday: "short", year: "numeric", month: "2-digit", day: "2-digit",
  hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23", timeZoneName: "short",
});
const monthAndDay = new Intl.DateTimeFormat("en", { month: "short", day: "2-digit" });

function local(at) {
  const p = Object.fromEntries(format.formatToParts(at).map(({ type, value }) => [type, value]));
  return { ...p, date: `${p.year}-${p.month}-${p.day}`, minutes: `${p.hour}:${p.minute}`, time: `${p.hour}:${p.minute}:${p.second}` };
}

function sentence(at, withWeekday, withSeconds) {
  const { weekday, date, minutes, time, timeZoneName } = local(at);
  return `${withWeekday ? weekday + " " : ""}${date} ${withSeconds ? time : minutes} ${timeZoneName}`;
}

// clock formats a time like the server's clock component.
function clock(at, shape) {
  const { date, time } = local(at);
  if (shape === "date") return `${date} ${time}`;
  if (shape === "recent" && date !== local(Date.now() + clockOffset).date) return `${monthAndDay.format(at)} ${time}`;
  return time;
}

function markStamps(text) {
  // From the end, so that each index still holds after a split.
  for (const found of [...text.data.matchAll(STAMP)].reverse()) {
    const [whole, weekday = "", date, minutes, seconds = ""] = found;
    const dateTime = `${date}T${minutes}${seconds}Z`;
    const at = Date.parse(dateTime);
    if (Number.isNaN(at)) continue;
    const title = `${weekday}${date} ${minutes}${seconds} UTC`;
    const rest = text.splitText(found.index);
    rest.deleteData(0, whole.length);
    rest.before(Object.assign(document.createElement("time"), { dateTime, title, textContent: sentence(at, weekday, seconds) }));
  }
}

// span formats a duration like the server's display.Duration.
function span(milliseconds) {
  const s = Math.max(Math.floor(milliseconds / 1000), 0);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min`;
  if (s < 48 * 3600) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
  return `${Math.floor(s / 86400)} days`;
}

function tick(root) {
  for (const time of root.querySelectorAll("time[data-since]")) {
    const text = span(Date.now() + clockOffset - Date.parse(time.dateTime)) + time.dataset.since;
    if (time.textContent !== text) time.textContent = text;
  }
}

export function showTimes(root) {
  tick(root);
  for (const time of root.querySelectorAll("time[data-clock]")) time.textContent = clock(Date.parse(time.dateTime), time.dataset.clock);
  for (const zone of root.querySelectorAll("[data-zone]")) zone.textContent = format.resolvedOptions().timeZone?.replaceAll("_", " ") ?? "your zone";
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT);
  const texts = [];
  while (walker.nextNode()) texts.push(walker.currentNode);
  texts.filter((text) => text.data.search(STAMP) >= 0 && !text.parentElement?.closest(VERBATIM)).forEach(markStamps);
}

// An upgrade's start time is typed in UTC, so this shows it in the viewer's zone.
function explainStart({ value, form }) {
  const at = Date.parse(value + "Z");
  form.elements.localStart.value = Number.isNaN(at) ? "" : `In your zone, that start is ${sentence(at, true, false)}.`;
}

showTimes(document.querySelector("main"));
setInterval(tick, 1000, document);
document.querySelectorAll("[name=startAt]").forEach(explainStart);
document.addEventListener("input", ({ target }) => target.name === "startAt" && explainStart(target));
