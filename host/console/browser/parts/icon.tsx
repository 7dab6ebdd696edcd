const PATHS = {
  plugin: "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
  play: "M7 5l12 7-12 7z",
  pause: "M8 5v14M16 5v14",
  chart: "M4 4v16h16M8 15l4-5 3 3 5-7",
  podium: "M9 20V5h6v15M9 10H3v10h18v-7h-6",
  people: "M9 4a4 4 0 1 0 0 8 4 4 0 0 0 0-8zM2 21a7 6 0 0 1 14 0M16 4.5a4 4 0 0 1 0 7M19 16a6 6 0 0 1 3 5",
  file: "M6 3h8l5 5v13H6zM14 3v5h5",
  list: "M9 6h11M9 12h11M9 18h11M4 6h1M4 12h1M4 18h1",
  wall: "M3 5h18v14H3zM3 12h18M12 5v7M8 12v7M16 12v7",
  shield: "M12 3l8 3v6c0 4-3 7.5-8 9-5-1.5-8-5-8-9V6zM9 12l2 2 4-4",
  lock: "M5 11h14v10H5zM8 11V7a4 4 0 0 1 8 0v4",
  check: "M5 13l4 4L19 7",
  cross: "M6 6l12 12M18 6L6 18",
  alert: "M12 4l9 16H3zM12 10v4M12 17v.1",
  upload: "M12 16V4M7 9l5-5 5 5M4 16v4h16v-4",
  download: "M12 4v12M7 11l5 5 5-5M4 16v4h16v-4",
  back: "M14 6l-6 6 6 6",
  theme: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 3v18M12 9l5-4M12 14l8-6M12 19l9-7",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
