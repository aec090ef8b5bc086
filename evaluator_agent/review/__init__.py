"""Human review of the judge: blind items to rate, in the terminal or a spreadsheet, and the stored ratings."""
