// Learning from what the person says that they meant, and unlearning it.

import { client, ifAbsent, persistently, request } from "./api.js";

const MARGIN_SECONDS = 0.6;
// Changes to the lesson go in order, so that an undoing never overtakes its correction.
let changes = Promise.resolve();
let training = null;

// `label` is `{text}` or `{none_of_these: true}`. `on` has say(text) and learnt(). Returns the function that undoes it.
export function correct(name, { utterance, recording }, label, on) {
  const excerpt = { start: Math.max(utterance.start - MARGIN_SECONDS, 0), end: utterance.end + MARGIN_SECONDS };
  const inTurn = (change) => {
    changes = changes
      .then(() => persistently(change, () => on.say("The correction waits for the server.")))
      .catch((error) => on.say(`The correction failed. ${error.message}`));
  };
  let take;
  inTurn(async () => {
    take ??= await request("POST", ["lessons", name, "takes"], { file: recording(), fields: { ...label, ...excerpt, correction: true } });
    if (take.problems.length) return on.say(`Not learnt. ${take.problems[0]}`);
    on.say("Learning from your correction…");
    await retrain(name, on, "Learnt from your correction.");
  });
  return () =>
    inTurn(async () => {
      if (!take) return;
      await stopTraining(name);
      await request("DELETE", ["lessons", name, "takes", take.id]).catch(ifAbsent);
      // Rolling back would not do: the latest version need not be the one that learnt this take.
      on.say("Forgetting the correction…");
      await retrain(name, on, "The correction is forgotten.");
    });
}

// A new training has all that an unfinished one would have had.
async function retrain(name, on, success) {
  await stopTraining(name);
  const { id } = await request("POST", ["lessons", name, "trainings"], { query: { recorded_only: true } });
  const own = (training = { id, name, following: new AbortController() });
  client
    .follow(["trainings", id], { signal: own.following.signal })
    .then(on.learnt)
    .then(
      () => training === own && on.say(success),
      (error) => training === own && on.say(`The model could not be trained. ${error.message}`),
    );
}

async function stopTraining(name) {
  if (training?.name !== name) return;
  const { id, following } = training;
  training = null;
  following.abort();
  await request("DELETE", ["trainings", id]).catch(ifAbsent);
}
