export const { URLPattern } = require<{ URLPattern: unknown }>("urlpattern-polyfill/urlpattern");
