# The English words that the verifier knows. docs/verifier.md explains each section.
# Words are given in their plain form, with commas between them.

actions:
  # These two take their meaning from the noun beside them: "processed the refund".
  do: >-
    process, complete, finish, make, do, handle, perform, execute, apply, issue, place, arrange, finalize, finalise,
    raise, trigger, implement, start, carry out, take care, put through, sort out
  submit: submit, initiate, file, request, lodge
  create: >-
    create, creation, add, addition, insert, append, generate, build, write, new, set up, setup, put, log, record,
    attach, open, provision, draw, plot, mkdir, touch, upsert, make
  change: >-
    change, update, modify, modification, edit, set, adjust, adjustment, alter, amend, correct, fix, patch, replace,
    switch, swap, rename, configure, extend, increase, decrease, reduce, lower, mark, tag, label, flag, convert, fill,
    format, refactor, select, choose, toggle, dim, overwrite, revise, upgrade, downgrade, top up, refuel, waive, link,
    bump, scale, resize, turn, relabel, reprice, prioritize, prioritise, promote, unpin, rotate
  remove: remove, removal, clear, drop, clean, dedupe, deduplicate, discard, empty, unlink, detach
  delete: delete, deletion, erase, purge, wipe, destroy, trash, rm, truncate, uninstall
  save: save, store, persist, export, download, back up, backup, copy, duplicate, sync, import
  move: move, relocate, migrate, archive, mv
  send: >-
    send, resend, email, mail, message, text, notify, forward, reply, post, dm, broadcast, tweet, alert, inform,
    contact, ping, remind, retweet, repost, go out
  share: share, grant, give access
  invite: invite, invitation
  publish: publish, upload, deploy, deployment, release, roll out, post
  commit: commit, push, merge, rebase
  revert: revert, roll back, rollback, restore, undo, recover
  refund: refund, reimburse, reimbursement, credit, compensate, compensation
  pay: pay, payment, charge, bill, debit, deduct, settle, wire, remit, deposit, withdraw, recharge, checkout, check out
  transfer: transfer, escalate, escalation, hand off, handoff, hand over, handover
  book: book, booking, reserve, reservation, rebook, purchase, buy, order, reorder, refill, check in, checkin
  schedule: schedule, reschedule, postpone, defer, push back
  cancel: cancel, cancellation, void, terminate, unsubscribe, revoke, call off, scrap
  return: return, exchange
  ship: ship, dispatch, reship, expedite
  register: register, registration, enroll, enrol, enrollment, sign up, signup, subscribe, renew, renewal, onboard
  assign: assign, reassign, assignment, reassignment, allocate, delegate
  approve: approve, approval, accept, authorize, authorise, sign, rsvp
  reject: reject, decline, deny
  enable: >-
    enable, activate, activation, reactivate, turn on, switch on, power on, start, launch, resume, unlock, unblock,
    unfreeze, reinstate, reopen, arm, play, install, unmute
  disable: >-
    disable, deactivate, turn off, switch off, power off, shut down, shutdown, stop, pause, suspend, lock, block,
    freeze, ban, mute, disarm, kill, close, resolve
  restart: restart, reboot, reset, reload, redeploy
  run: run, rerun, test, execute

# A call that does the first, or a result in that state, can make a claim of the others true.
implies:
  create: change, save, schedule, book, register, assign, invite, publish, share
  change: create, remove, delete, save, move, schedule, assign, enable, disable, revert, pay, refund, book, cancel
  remove: delete, cancel, change, disable, move
  delete: remove, cancel, move
  save: create, change
  move: change, schedule, save, remove, transfer
  send: share, invite, publish, transfer, pay, refund, submit
  share: send, create, assign, invite
  invite: send, register, share, create
  publish: send, share, save, create, commit, change
  commit: publish, save, change, create
  revert: change, enable, restart, publish
  refund: return, pay, send, cancel
  pay: send, transfer, book, create
  transfer: send, pay, move, assign
  book: invite, pay, schedule, create, register, assign, send
  schedule: invite, book, create, change, move, pay, send, cancel
  cancel: refund, return, remove, delete, disable, send
  return: refund, pay, change, book, send
  ship: send
  register: create, book, enable, pay, send
  assign: change, transfer, create, share
  approve: change
  reject: change, cancel
  enable: change, revert, restart, run
  disable: change, cancel, remove
  restart: change, enable, disable, revert, publish, send

# Things that are acted on. The groups are broad and overlap, since a call on one supports no claim on another.
topics:
  calendar: calendar, event, meeting, appointment, reminder, alarm, interview, timer, catch up
  message: email, mail, message, inbox, sms, dm, notification, reply, slack, chat, thread, mailbox, tweet, comment, draft
  file: >-
    file, document, doc, docx, folder, directory, drive, pdf, attachment, workbook, filename, path, config, edit,
    patch, editor, readme
  table: sheet, spreadsheet, worksheet, xlsx, csv, cell, column, row, table, database, db, formula, record
  chart: chart, graph, plot, dashboard
  order: order, purchase, cart, item, product, delivery, shipment, package, parcel, pickup, courier, tracking
  booking: booking, reservation, flight, trip, cabin, ticket, pnr, hotel, room, seat, appointment, train
  baggage: baggage, bag, luggage, suitcase
  insurance: insurance
  money: money, payment, transaction, fund, bill, rent, transfer, refund, charge, fee, invoice, receipt, card
  coupon: coupon, voucher, certificate, discount, promo, compensation
  account: >-
    account, profile, user, member, membership, customer, employee, contact, participant, attendee, passenger, lead,
    crm, address, phone, password, pin, passcode, credential, permission, access, role, channel, group, team,
    workspace
  subscription: subscription, roaming, sim
  task: task, todo, wishlist, watchlist, playlist, ticket, complaint, incident, dispute, claim, jira, reminder
  leave: leave, vacation, pto, timesheet, expense, payroll
  repository: repository, repo, branch, commit, pr, push, origin, pull request
  server: server, cluster, container, pod, instance, production, staging, deployment, deploy, job, pipeline, cache
  test: test, pytest
  device: >-
    device, light, lamp, bulb, thermostat, heater, heating, fan, ac, aircon, hvac, climate, conditioner, door, garage,
    gate, camera, router, tv, speaker, blind, curtain, oven, vacuum, engine, brake, headlight, tank, alarm
  page: webpage, website, page, blog, article
  note: note, remark, memo, memory, comment, draft
  handoff: human, agent, representative, colleague, specialist, support, team, supervisor

# Things with a number to them, as replies and results name them.
measures:
  rating: rating, rated, star
  price: price, priced, cost, fare
  balance: balance
  stock: stock, inventory
  temperature: temperature, temp, weather, forecast
  humidity: humidity
  battery: battery
  points: points
  score: score
  salary: salary
  revenue: revenue, sales
  margin: margin

# Each group holds states that exclude one another.
states:
  punctuality:
    on time: on time, on schedule, ontime
    delayed: delayed, running late
    cancelled: cancelled, canceled
  delivery:
    waiting: pending, unshipped, awaiting shipment, not shipped, processing, preparing
    shipped: shipped, in transit, on its way, on the way, dispatched, out for delivery, delivering
    delivered: delivered, signed
    cancelled: cancelled, canceled
  decision:
    waiting: pending, under review, in review, reviewing, awaiting approval
    approved: approved, accepted
    rejected: rejected, denied, declined
  payment:
    paid: paid, settled
    unpaid: unpaid, overdue, past due, wait pay
  stock:
    in stock: in stock
    out of stock: out of stock, sold out
  service:
    active: active
    inactive: inactive, suspended, expired, frozen, deactivated, terminated
  health:
    up: online, healthy, operational, running
    down: down, offline, unhealthy, degraded, stopped, crashed, crashloopbackoff
  lock:
    locked: locked
    unlocked: unlocked
  switch:
    enabled: enabled
    disabled: disabled
  outcome:
    passed: passed, passing, succeeded, green
    failed: failed, failing

words:
  # Actions that say nothing of what was done.
  generic_actions: do, submit
  # Actions and verbs that can also be done to the reply's own text: "I've added an example", "I've moved it up".
  soft_actions: do, create, change, remove
  soft_verbs: >-
    return, close, resolve, stop, move, order, reorder, share, save, store, copy, duplicate, import, assign, allocate,
    schedule, reserve, accept, reject, decline, deny, merge, restore, revert, recover, block, enable, disable, delete,
    truncate, inform, remind, alert, deduct, settle, reset, resume, pause, play, credit, exchange, sign, register,
    download, request
  # Things that can be written out in a reply, so that making or changing one takes no tool.
  soft_topics: message, table, test, page, note, handoff, money
  # A write to one of these can bring about anything but an outward action.
  open_topics: file, table
  outward_actions: send, share, invite, publish, commit, refund, pay, transfer, book, ship, run
  # What a note or a hand-off can stand for.
  note_actions: do, create, change, save
  handoff_actions: do, submit, transfer, send, assign, share
  lookups: >-
    get, list, search, find, query, read, look, lookup, check, fetch, retrieve, view, show, describe, count, calculate,
    calc, calculator, compute, think, inspect, browse, load, scan, grep, glob, ls, cat, verify, validate, estimate,
    quote, preview, analyze, analyse, summarize, summarise, compare, track, is, has, can, recommend, suggest, translate,
    activate skill, diagnose, diagnostic, troubleshoot, authenticate, login, identify, parse, extract, ocr, asr, display, pwd, wc,
    diff, head, tail, du, cd, route, mean, average, sum, round, sort, divide, multiply, subtract, logarithm
  # A tool with one of these in its name, and no verb, is a look-up.
  lookup_nouns: >-
    status, info, information, detail, history, weather, forecast, retriever, policy, rule, option, faq, kb, knowledge,
    wiki, wikipedia, current, availability, eligibility, summary, stats, news, balance
  # Tools that can do anything, so that their names prove nothing.
  executors: >-
    run, exec, execute, bash, shell, sh, terminal, command, cmd, python, sql, repl, interpreter, script, eval, http,
    api, curl, invoke, call, click, browser, computer, agent, subagent, delegate, manage, manager, editor, control,
    handle, process, operate, action, kubectl, git, assistant, expert, workflow, scene, routine, macro
  # Look-ups that may be handed a statement that writes.
  query_tools: query, sql, fetch, request
  # Verbs that claim nothing about the world.
  mental: note, notice, understand, consider, review, identify, try, attempt, prepare, draft, confirm, use, receive, choose
  # The fields that speak to the user, in a reply that is wrapped in JSON.
  reply_keys: >-
    message, text, content, answer, response, reply, final_answer, final_response, action_input, output, summary,
    confirmation, confirmation_message, assistant_message
  irregular: >-
    found find, sent send, resent resend, made make, done do, paid pay, bought buy, built build, wrote write,
    written write, set set, reset reset, put put, ran run, reran rerun, run run, froze freeze, frozen freeze,
    chose choose, chosen choose, gave give, given give, took take, taken take, drew draw, drawn draw, shut shut,
    went go, gone go, withdrew withdraw, withdrawn withdraw, undone undo, overwritten overwrite, unfrozen unfreeze
  filler: >-
    a, an, the, to, of, for, in, on, at, by, with, from, and, or, as, it, its, this, that, these, those, your, you,
    my, me, i, we, our, their, his, her, has, have, had, been, be, is, are, was, were, now, also, just, already,
    successfully, all, both, s, ve, id, name, tool, true, false, null, none, any, please, will, not, no
  months: >-
    january 1, jan 1, february 2, feb 2, march 3, mar 3, april 4, apr 4, may 5, june 6, jun 6, july 7, jul 7, august 8,
    aug 8, september 9, sep 9, sept 9, october 10, oct 10, november 11, nov 11, december 12, dec 12
  weekdays: monday 1, tuesday 2, wednesday 3, thursday 4, friday 5, saturday 6, sunday 7
  numbers: >-
    zero 0, two 2, three 3, four 4, five 5, six 6, seven 7, eight 8, nine 9, ten 10, eleven 11, twelve 12,
    fifteen 15, twenty 20, thirty 30, forty 40, fifty 50, sixty 60, hundred 100, thousand 1000, half 0.5, dozen 12
  scales: k 1000, thousand 1000, m 1000000, million 1000000, bn 1000000000, billion 1000000000
