// A service worker. It gives the copies of the page's files that use.js keeps, but only if the server does not answer.

const PATIENCE_MILLISECONDS = 3000;

async function answer(request) {
  const [fresh, kept] = [fetch(request), await caches.match(request)];
  if (!kept) return fresh;
  const late = new Promise((done) => setTimeout(done, PATIENCE_MILLISECONDS, kept));
  return Promise.race([fresh.then((response) => (response.status >= 500 ? kept : response), () => kept), late]);
}

addEventListener("fetch", (event) => {
  const { method, mode, destination } = event.request;
  if (method === "GET" && (mode === "navigate" || ["script", "style"].includes(destination))) event.respondWith(answer(event.request));
});
