// The page's one client of the server, and what several screens ask of it.

import { pause } from "./dom.js";
import { Client } from "../speechread.js";

const RETRY_SECONDS = 2;

export const client = new Client({ key: localStorage.getItem("key") });
export const request = client.request.bind(client);
export const needsKey = (error) => ["unauthorized", "forbidden"].includes(error?.code);
export const listModels = async () => (await request("GET", ["models"])).data;

export function useKey(key) {
  localStorage.setItem("key", (client.key = key));
}

// For `catch`: what is not there counts as nothing.
export function ifAbsent(error) {
  if (!["not_found", "model_not_found"].includes(error.code)) throw error;
  return null;
}

// For what has cost someone an effort: it waits for a server that is busy or out of reach.
export async function persistently(action, onWait) {
  for (;;) {
    try {
      return await action();
    } catch (error) {
      if (!error.retryable) throw error;
      onWait?.(error);
      await pause(RETRY_SECONDS);
    }
  }
}

// What to say of a live session in each state that is not "listening".
export const TROUBLES = {
  connecting: "Connecting…",
  offline: "The server does not answer. Trying again…",
  blocked: "The server answers, but this browser will not stream to it. Settings shows how to install its certificate.",
  no_device: "The camera or microphone has stopped. Trying it again…",
};
