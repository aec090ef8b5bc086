"""Why a trial was stopped. The judge reads these, so they are recorded in English, and a finding translates them."""

from evaluator_agent._util.translation import N_

STOP_REASONS = {
    "timeout": N_("The agent did not finish within its limit of {seconds} s."),
    "step_limit": N_("The agent did not finish within max_steps ({limit}); it may be in a loop."),
    "unanswered": N_("The agent stopped to ask, and no `resume` or `on_interrupt` answers it."),
    "still_interrupting": N_("The agent was still interrupting after max_steps ({limit}) answers."),
    "blocked_worker": N_("The agent blocked its process for over {seconds} s, so its steps are lost."),
    "ended_worker": N_("The agent ended its process with exit code {code}, so its steps are lost."),
    "sample_limit": N_("The sample reached its {kind} limit."),
    "simulation_ended": N_("The simulation ended with {status}."),
    "run_ended": N_("The run ended with {status}."),
}
