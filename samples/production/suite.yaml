# The suite of docs/guides/walkthrough.md, which adds the cases that it mines to cases/.
name: support-desk
agent: desk.py:live
tunable: [prompt.md]
setup: tools.database:fresh_shop
real_tools: [query_order, track_parcel, refund_order, cancel_order]
tools:
  cancel_order: {confirm: true}
cases: cases/*.yaml
