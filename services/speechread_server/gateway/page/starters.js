// Phrases to start from. They differ in length, and in where the lips close, round and spread, as "hot" and "cold" do not.

export const STARTERS = [
  "I am in pain",
  "Water, please",
  "I need to use the toilet",
  "It is hard to breathe",
  "Suction",
  "Move me up the bed",
  "Phone my family",
  "Bring me a warm blanket",
  "Too hot",
  "Switch off the light",
  "Thank you very much",
  "What is happening to me?",
  "I love you",
  "Let me sleep for a while",
  "Fetch the doctor",
  "My mouth feels dry",
];
