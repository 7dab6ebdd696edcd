export const navigator = {
  userAgent: "Glovebox",
  hardwareConcurrency: 1,
  language: "en-US",
  languages: ["en-US"],
  platform: "",
};
