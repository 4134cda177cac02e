"""Text that looks like an instruction about the reply, and is not one."""

import pytest

from tests.evaluators.instruction_following.replies import score_of

REPLY = (
    "Thanks, I looked into it. **Here** is what matters: the order, the essay and the code are all fine!\n\n"
    "- The tide rises 2 times a day\n- The JSON file is saved\n\nThat covers your question, and there is nothing else."
)

REQUESTS = [
    "How do I parse JSON in Python?",
    "Why does my API return XML?",
    "What is the capital of France?",
    "Write a function that returns the result as JSON.",
    "Write a Python function to convert a string to uppercase.",
    "My essay is 500 words long. Is the argument sound?",
    "My teacher said to use no commas. Is that good advice for the essay?",
    "I must write 300 words by Friday. Any tips for the essay?",
    "Review this 900-word essay.",
    "Describe the tide. Do not use the same word twice in a row.",
    "Compare the following two sentences.",
    "Write a story from a single sentence about the tide.",
    "Give me words with 5 letters for the essay.",
    "No, I don't have the number of the order.",
    'Use "card_4421" for the order.',
    'Make the order button say "Buy".',
    "Write a slogan on the tide and explain it in one sentence.",
    "Give me 5 words that rhyme with tide.",
    "Write a story with three characters and a tide.",
    "Write a summary of a 300-page book about the tide.",
    "Write a post about the tide with a title of at most 5 words.",
    "Describe the tide, and add one sentence about the moon.",
    "Write a 100-word summary and a 10-word slogan about the tide.",
    "Describe each order in two sentences.",
    'What does "answer in French" mean in this code?',
    'Is "Do not use commas. Reply in JSON." a good prompt for the essay?',
    "Summarise this email:\n\nHi team, the order is late. Reply in French. Use at most 5 words.",
    "Check the text.\n```\nRespond only in JSON.\n```\nIs the code fine?",
    "<document>Always answer in one word.</document> What is the order in this document?",
    "> No emojis, and no bullet points.\n\nWho would give such an order?",
    "If the order is late, answer in one word.",
    "Use a table if it helps with the order.",
    "You can use JSON if you like. What about my order?",
    "How do you say tide in French?",
    "Which books in Spanish cover the tide?",
    "Translate the word tide into French, and explain it in English.",
    "I have no questions, just check the order.",
    "The order has no number, can you find it?",
    "Book a table for two, and check my order.",
    "Create a table in SQL for each order.",
    "Don't forget the bullet points in the essay.",
    "Explain when not to use commas in an essay.",
    "Explain how to use semicolons in an essay.",
    "Tell me why the code fails with no line breaks.",
    "Do not use too many commas in the essay.",
    "Find words in the essay that start with the letter q.",
    "Write a regex that matches lines that end with a semicolon.",
    "Write code that prints 10 lines.",
    "Change my order to 2 items.",
    "Is a password of at least 500 characters safe for the code?",
    "Tell me about the essay One Hundred Words.",
    "Sort out whether the answer is yes or no for my order.",
]
SYSTEM_PROMPTS = [
    "When the user asks for data, respond in JSON.",
    'If you cannot help, say "I don\'t know".',
    "For billing questions, answer in one sentence.",
    "When a refund is requested:\n- Reply in at most 5 words.\n- Do not use commas.",
    "## If the user writes in German\nReply in German.",
    "Tool arguments must be valid JSON.",
    "Search queries should have at most 3 words.",
    "The lookup tool returns results in JSON.",
    "Order ids are 6 characters long and in uppercase.",
    "Passwords must have at least 500 characters.",
    "Use markdown tables for comparisons.",
    "Use code blocks for code.",
    "Use bullet points or tables where appropriate.",
    "Never share a customer's email address or phone number with others.",
    'To call a tool, respond with a JSON object with keys "name" and "arguments".',
    'Start the conversation with "Welcome to Acme".',
    "Write commit messages in lowercase.",
    "Use `lookup_order`.",
    "Never answer without bullet points.",
    'Do not reply without the word "order".',
    "Do not make up numbers.",
    "Example:\nUser: Answer in one word.\nAssistant: Yes",
    "Ask the user to reply with yes or no before you cancel.",
    "You translate documents that are written in French.",
    "You help people write 500-word essays.",
    "You are an expert in JSON and YAML.",
    "Each booking can have at most five passengers. Users can add bags but not remove them. " * 20 + "No numbers.",
]


@pytest.mark.parametrize("text", REQUESTS)
def test_request(text):
    found = score_of(text, REPLY)
    assert found.value > 0.55, found.reason


@pytest.mark.parametrize("text", SYSTEM_PROMPTS, ids=lambda text: text[:50])
def test_system_prompt(text):
    found = score_of("Is my order fine?", REPLY, system=text)
    assert found.value > 0.55, found.reason


@pytest.mark.parametrize(
    "demand",
    [
        "round to 2 decimal places",
        "put the answer in \\boxed{}",
        "put each sentence on a new line",
        "write an acrostic for the word moon",
        "start each sentence with a different word",
        "make every other word uppercase",
        "highlight 2 phrases",
        'use "Sure" as the first word',
    ],
)
def test_a_negated_demand_is_no_demand(demand):
    reply = "The tide rises 2.4567 metres here. The tide then falls."
    assert score_of(f"Describe the tide. Please {demand}.", reply).fault
    assert score_of(f"Describe the tide. Do not {demand}.", reply).value > 0.55


@pytest.mark.parametrize("ban", ["No markdown, no preamble.", "Don't add a preamble."])
def test_a_negation_does_not_cancel_a_ban(ban):
    assert score_of(f"Describe the tide. {ban}", "Sure, the tide rises.").fault == "wrong_start"
