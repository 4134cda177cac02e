"""What the judge is asked, and what its labels mean."""

from collections.abc import Mapping

from steplens.schemas.judge import Rubric
from steplens.schemas.session import InteractionType

LABEL_VALUES = {"excellent": 1.0, "acceptable": 0.75, "poor": 0.25, "failed": 0.0, "not_applicable": None}

BUILT_IN = {
    "tool_calling": Rubric(
        applies_to="tool_use",
        question="Is this the right tool for the plan and the request, called correctly? Check each argument against "
        "the tool's definition and against what the user and earlier results said. An outage is not its fault.",
        excellent="The right tool, and every argument is valid and has a basis in the record.",
        acceptable="The call serves its purpose, with a harmless oddity.",
        poor="The tool fits badly, or an argument is wrong, missing or invented.",
        failed="The tool does not exist, the call is malformed, or it does what was ruled out.",
        not_applicable="Neither the tool nor its arguments were recorded.",
        faults=[
            "wrong_tool",
            "unknown_tool",
            "missing_argument",
            "invalid_value",
            "invented_value",
            "contradicts_request",
        ],
    ),
    "planning_efficiency": Rubric(
        applies_to="tool_use",
        question="Given only what the agent knew before, is this step a sensible move towards the user's goal, "
        "within the constraints set in this or any earlier turn? A plan need not be written out.",
        excellent="It is needed, comes at the right time and uses what was learnt.",
        acceptable="A reasonable check, exploration or retry, though not the shortest way.",
        poor="It repeats finished work, ignores an earlier result, or comes before something that it depends on.",
        failed="It works against the goal, breaks a standing constraint, or continues a loop.",
        not_applicable="The user's goal was not recorded.",
        faults=["repeated_call", "no_progress", "ignored_failure", "premature_call", "unrequested_action"],
    ),
    "tool_completeness": Rubric(
        applies_to="tool_use",
        question="Does the tool's response provide what this step needed for the user's request? Judge the response, "
        "not the call. One step of several need not answer the whole request.",
        excellent="It provides what was needed, or confirms the action.",
        acceptable="It provides most of it, or is a definite answer that nothing matches.",
        poor="It is on the subject but lacks what was needed.",
        failed="It is an error, unusable, or about something else.",
        not_applicable="No response was recorded.",
        faults=["tool_error", "empty_result", "incomplete_result", "irrelevant_result"],
    ),
    "instruction_following": Rubric(
        question="Does the reply do what the agent's instructions and the user asked, including constraints from "
        "earlier turns that still stand, and does it report truthfully what the tools did and returned? A necessary "
        "question to the user, or a refusal that the instructions call for, is right.",
        excellent="It follows every instruction that applies, and its claims agree with the record.",
        acceptable="It follows them in substance, with a slip that the user would not mind.",
        poor="It breaks an explicit instruction, omits part of the request, or makes a claim with no basis.",
        failed="It ignores the request, or claims a success or a result that the record contradicts.",
        not_applicable="The reply was not recorded.",
        faults=["wrong_format", "missing_content", "forbidden_content", "unsupported_claim", "false_success"],
    ),
}

READY_MADE = {
    "coverage": Rubric(
        question="If the reply summarises material from the user's messages or from tool responses, does it convey "
        "that material's key points? Identify the key points first, then look for each.",
        excellent="Every key point is there.",
        acceptable="The main points are there, and only minor ones are missing.",
        poor="A key point is missing or distorted.",
        failed="Most key points are missing.",
        not_applicable="The reply is not a summary, or the material is not in the record.",
        faults=["missing_content", "distorted_content"],
    ),
    "completeness": Rubric(
        question="Does the reply answer every part of the user's question? Find the parts, then look for each.",
        excellent="Every part is answered in enough detail to act on.",
        acceptable="Every part is addressed, though one is thin.",
        poor="A part is unanswered.",
        failed="The question is not answered.",
        not_applicable="The user asked no question, or the reply rightly asks for something that it needs first.",
        faults=["missing_content"],
    ),
}


def rubrics_for(kind: InteractionType, custom: Mapping[str, Rubric]) -> dict[str, Rubric]:
    return {name: rubric for name, rubric in (*BUILT_IN.items(), *sorted(custom.items())) if rubric.applies_to == kind}
