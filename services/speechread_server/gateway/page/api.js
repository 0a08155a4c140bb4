// Talking to the server.

import { $, element, pause } from "./dom.js";

export const key = () => localStorage.getItem("key");

// `path` is a list of parts, any of which may be a name that someone typed.
export async function request(method, path, body, { quiet = false } = {}) {
  const headers = key() ? { Authorization: `Bearer ${key()}` } : {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(["v1", ...path].map(encodeURIComponent).join("/"), { method, headers, body }).catch(() => {
    throw Object.assign(new Error("The server cannot be reached."), { retryable: true });
  });
  if (response.status === 204) return null;
  if (response.ok) return response.headers.get("Content-Type") === "application/json" ? response.json() : response.blob();
  const { error } = await response.json();
  if (!quiet && ["unauthorized", "forbidden"].includes(error.code)) $("key-form").hidden = false;
  throw Object.assign(new Error(error.code === "unauthorized" ? "" : error.message), { code: error.code, retryable: error.retryable });
}

export function form(file, fields = {}) {
  const body = new FormData();
  body.append("file", file, file.name ?? (file.type.includes("mp4") ? "take.mp4" : "take.webm"));
  for (const [name, value] of Object.entries(fields)) if (value !== null) body.append(name, value);
  return body;
}

// Fills a list with the models, and returns a function that gives the chosen one.
export async function offerModels(select, wanted) {
  const models = (await request("GET", ["models"])).data;
  select.replaceChildren(...models.map((model) => element("option", { value: model.id }, model.id)));
  select.value = (models.find((model) => model.id === wanted) ?? models.find((model) => model.default) ?? models[0]).id;
  return () => models.find((model) => model.id === select.value);
}

export async function followTraining(id, onProgress = () => {}) {
  for (;;) {
    const training = await request("GET", ["trainings", id]).catch((error) => {
      if (!error.retryable) throw error;
    });
    if (training?.state === "done") return training;
    if (training?.error) throw new Error(training.error.message);
    if (training) onProgress(training);
    await pause(0.3);
  }
}
