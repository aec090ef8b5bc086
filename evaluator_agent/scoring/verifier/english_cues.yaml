# How English says things, as regular expressions that match whole words of lower-case text.
# <name> stands for the cue or the list of words of that name. In some cues, « and » mark the word being asked about.

cues:
  # Claims
  adverbs: (?:(?:\w+ly|also|just|now|already|then|both|all|first|since|indeed|therefore|still) )*
  past: \w+ed|(?:re)?sent|made|done|paid|bought|built|wrote|(?:over)?written|(?:re)?set|put|(?:re)?r[au]n|(?:un)?frozen?|shut|withdr[ae]wn?|gave|given|took|taken|undone
  past_verb: '«<past>(?: \w+)?»'
  auxiliary: (?:'ve| have)? <adverbs>(?:(?:gone|went) ahead and )?<adverbs>
  agent: (?:i|we)<auxiliary>
  # The rest of a first action, before a second: "created the file and shared it".
  and_then: <past>(?:(?!<relative>)[^«;:]){0,120}(?:,| and| then) (?:have )?<adverbs>
  object: ' (?:the|an?|it|them|your?|all|both|him|her|\d|"|\S+\.\w)'
  # Every sentence with a claim has one of these.
  completed:
    - (?:i|we|been|being|was|were|is|are|\w+'s|\w+'re)\b.{1,200}?\b<past>|^\W*(?:x\] )?(?:(?!ha[sv])\w+ ){0,5}<past>
    - able|managed|success\w*|complete|through|all set|out to
  # What else starts a rule, besides `completed`, `all_done` and `tests_pass`.
  other_cue: <did_fail>|<looked>|<nothing_found>|<total>|<theirs>|<id_name>|=
  agent_claim:
    - i<auxiliary>(?:<past_verb>|<and_then><past_verb>(?=<object>)|(?:managed|was able|been able) to <adverbs>«)
    - you(?:(?:'ve| have) <adverbs>been|(?:'re| are) (?:now )?being) <adverbs><past_verb>
  impersonal_claim:
    - we<auxiliary>(?:<past_verb>|<and_then><past_verb>(?=<object>))
    - (?:has|have|\w+'s) <adverbs>been <adverbs>(?:<and_then>)?<past_verb>
    - '(?:(?:is|are|\w+''s|\w+''re) (?:now|being)|successfully) <adverbs><past_verb>|<past_verb>(?: \w+){0,3} successfully'
    - ^\W*<past_verb>(?=<object>|\W*$)|^\W*(?:[✅✓✔☑]|\[x\])\W*<past_verb>
    - ^\W*(?:(?!you|the|ha[sv]|is|are|w[ae]|i )\w+ ){1,2}(?:<past> and )?<past_verb>(?=[.! ✅✓✔🎉]*$| (?:to|for|and) (?!.*(?:\b(?:is|are|was|were|has|have)\b|:$)))
    # Headlines: "Meeting with Ann cancelled.", "Task created, and email sent."
    - ^\W*(?:\w+ ){1,2}(?:with|for) (?:(?!<relative>|you|ha[sv]|is|are|w[ae]|be|not )\w+ ){1,3}<past_verb>\W*$
    - ^\W*(?:(?:\w+ ){1,2}<past>,? (?:and )?)*(?:(?!you|the|ha[sv]|is|are|w[ae]|i |and )\w+ ){1,2}<past_verb>(?:,? (?:and )?(?:\w+ ){1,2}<past>)*\W*$
    - '«\w+»(?: \w+){0,3} (?:(?:was|is|has been) (?:now )?(?:successful|complete|all set)|(?:went|has gone) through)'
    - «(?:went|gone) out» to|^\W*(?:\w+ )?«\w+» (?:successful|complete|confirmed)(?=\W*$)
  # This may as well describe a record that the agent has read: "the meeting is scheduled for Monday".
  state_claim: (?:was|were|(?:your|the|both|it|this|that) (?:[^«,]{1,40} )?(?:is|are)|it's|you're) <adverbs>(?:found and )?<past_verb>(?! (?:automatically|within|when|after|if))
  no_subject: ' *(?:and <past> (?:in|to|by|for|with) \w+ )?(?:has|have|was|were)'
  relative: that|which|who|whose|where|what|how|why|since|because
  not_a_claim:
    - (?:(?<!confirm )(?<!note )(?<!you )(?<!know )(?<!report )<relative>|(?:items?|ones?)(?= i )|as) (?:(?:i|we|you)(?:'ve)? )?(?:(?:have|has|was|were|is|are|been|\w+ly|just|already) )*«
    - (?:previously|originally|earlier|already been|(?:is|are|was|were) already|currently|yesterday) «
    - »[^,;«]{0,60}\b(?:ago|previously|earlier|above|below|last (?:year|time)|in the past|in (?:1\d|200|201)\d+|by (?:you|the \w+|an? \w+|mistake))
    - «checked (?:in|out)» (?:the|our|your|my|on|with|an?)|«selected» (?:the|an?) (?:\w+est|best|most)|«made» (?:sure|an? (?:mistake|error|assumption|note))
    - «(?:saved|informed|reminded|alerted)» (?:you|the (?:user|human))|«\w+» (?:no|none|nothing|0)|«(?:opened|downloaded)» (?:\w+ ){0,2}(?:(?:web)?page|(?:web)?site|article|content|link|url)s?|«opened» [^,]{0,30}(?:file|document|e-?mail|\.\w+)s?|«pushed» [^,]{0,40}\b(?:down|into|back)|«(?:logged|signed)» (?:you )?(?:in|into|out|on|off)|«r[au]n» (?:into|out|through|across)
  runs_code: tests?|test suite|scripts?|code|commands?|migrations?|program|pytest|linter|\w+\.(?:py|sh|js)
  # The user has to do it, or there was nothing to do.
  instruction: please(?! (?:\w+ )?(?:confirm|provide|let|select|choose|reply|share|note|tell))|(?:can|could) you(?! (?:please )?(?:confirm|provide|tell))|you(?:'ll| will)? need to|you should|try|^\W*(?:turn|switch|toggle|restart|reset|enable|disable|grant|open|remove|run|install)
  success_word: successfully|as requested
  seeks_consent: (?:please|do you|can you|could you) confirm|(?:shall|should|may|me to|like to) (?:i )?(?:proceed|go ahead)
  needless: no need to|no (?:action|changes?) (?:is |are |was |were )?(?:needed|required|necessary)|nothing to
  # Where the object of a verb ends: "a plan based on the file".
  aside: based on|about|regarding|according to|of your|for (?:the|your|this|each)|from (?:the|your)
  looking: search\w*|check\w*|look\w*|review\w*|analy\w+|verif\w+|calculat\w+|compar\w+|quer\w+|research|investigat\w+
  all_done:
    - ^\W*(?:all |it's |that's |it is )?(?:done|sorted|success)(?=\W*$|\s*[,:—–-])|^\W*(?:you're |you are )?all set(?=\W*$| for |\s*[,:—–-])
    - '^\W*(?:the |your )?(?:task|request|operation)s? (?:is |was |has been )?(?:complete|completed|successful)(?: successfully)?(?=\W*$)'
    - your (?:\w+ )?(?:reservation|booking|order|appointment) (?:is|has been) (?:now )?confirmed
    - now ha(?:s|ve) (?:\w+ )?access|(?:refund|wire|transfer|payment|e-?mail|invite) is on its way
    # Whatever the verb is, and whether or not the lexicon has it.
    - (?:(?:i|we)(?:'ve| have)?|(?:has|have) been) successfully <done_verb>
    - '(?:has|have) been <done_verb>(?: to \w+)? successfully'
  done_verb: (?!identif|calculat|determin|analy|verif|locat|retriev|authenticat|receiv)<past>
  tests_pass: '(?:tests?|test suite|(?<=; )everything)(?: (?:all|now|are|is|have|still))* (?:pass(?:es|ed|ing)?|green)'
  did_fail:
    - (?:could(?:n't| not)|(?:was|were)(?:n't| not) able to|(?:was|were) unable to|failed to) (?:be )?\w+
    - \w+ (?:has failed|failed|was unsuccessful|did(?:n't| not) go through|was(?:n't| not) (?:processed|successful))
  looked:
    - <agent>(?:checked|looked (?:\w+ )?up|searched|queried|pulled up|retrieved|fetched|browsed)
    - <agent>(?:verified|confirmed|reviewed|located|looked at|accessed|visited|consulted|read|opened)(?= [^,.]{0,50}\b<outside_source>)
    - (?:after|upon) <adverbs>(?:checking|looking up|searching|querying)(?=[^,]*, (?:i|we) (?:\w+ed|found|have|can (?:see|confirm)|see))
    - (?:our|the|my) (?:system|records?|database|search|lookup) (?:shows?|indicates?|confirms?|returned)
  outside_source: web ?sites?|(?:web ?)?pages?|links?|online|internet|wikipedia|google|database|(?:our|the) (?:system|records)|your (?:order|account|booking|reservation|calendar|inbox|e-?mails?|balance)
  # What can be checked with no tool.
  given_text: polic(?:y|ies)|rules|guidelines|instructions|code|math|calculations?|steps|logic|work|text|grammar|spelling|answer|conversation|you (?:provided|gave|shared|pasted|sent)|provided|above|memory
  nothing_found: '(?:you (?:currently )?have no|you (?:do not|don''t) have any|there (?:are|is) no|i found no) (?:(?:unread|new|open|upcoming) )?\w++(?: today)?\W*$'
  stated_state: (?:is|are|was|were|has|have|\w+'s|been|status\W*) <adverbs>«[^»]*»(?! (?:to|by|from|low|out|once|when|after|if|\d))
  own_knowledge: (?:my|general|common) (?:own )?knowledge|from memory|manually|i recall|assum\w+|hypothetical\w*|simulat\w+|mock

  # What is not asserted. After `supposing` that is the rest of the sentence, after `unreal` the rest of the clause.
  supposing:
    - if|once|when|whenever|unless|until|whether|before|after(?! (?:\w+ly )?(?:\w+ing|your confirm))|in case|as soon as|assum\w+
    - suppose|provided that|as long as|ensure|make sure|(?:verify|check|to confirm|please confirm) that|so that|now that
    - you (?:said|say|mentioned|stated|told|believe|think|claim|indicated|reported|noted)|according to(?! (?:our|my))
    - says?|said|states|stating|saying|mentions|mentioned|reads|claim(?:s that|ing)|wrote|(?<!for )(?:informing|notifying|confirming|indicating)
  unreal:
    - not|no(?! problem| worries)|never|none|nothing|neither|nor|\w+n't|cannot|unable|without|failed to
    - will|\w+'ll|would|\w+'d|could|can(?! (?:now )?(?:see|confirm))|may(?! \d)|might|should|must|shall|going to|about to|let me|let's|need to|want|to be
    - seems?|appears?|apparently|perhaps|maybe|probably|likely|possibly|usually|typically|normally|generally
  negation:
    - not|no|never|none|nothing|neither|nor|\w+n't|cannot|unable|without|non|rather than|instead of|yet to
  example:
    - e\.g|for instance|such as|looks? like|something like|starts? with|hypothetical\w*
    - '(?:conditions|criteria|requirements)[^,.]{0,30}:$'
    # Not as a part of a link or an address, such as example.com.
    - (?<![./@=_-])(?:examples?|format|sample|placeholder|template|dummy|fictional)(?![.@/_-]\w)
  estimate:
    - about|around|approx\w*|roughly|estimat\w+|typically|usually|generally|normally|often|up to|at least|at most
    - nearly|almost|over|under|more than|less than|assum\w+|may(?! \d)|might|could|if|average|would|suggest|recommend
    - budget|say|between|likely|probably
  question: \?(?![a-z_]+=)
  # A line that introduces someone else's words, or a draft.
  quoting: 'draft|template|says|reads|wrote|(?:e-?mail|message|letter|reply|note|post|text|body|content|transcript\w*)(?: \w+){0,3}:$|(?:could|can|might) (?:say|write|send|use)'
  clause_break:
    - ',(?!\d{3})|[:;](?!\d)|[()—–!|]| - |(?:(?<=i can confirm )|(?<=i can see ))that'
    - but|however|although|though|whereas|while|so(?! that)|and(?= (?:i|we|the|your|an?|it|you|they|there|will|is|no)\b)

  # Work that is in the reply itself
  in_reply: (?:see|is|are|shown|listed|pasted|it) (?:below|above)|(?<!details are )as follows|here(?:'s| is| are) (?:the|a|an|your|my) (?:\w+ ){0,2}<own_text>
  own_text:
    - drafts?|summary|summaries|version|text|sentences?|paragraphs?|wording|grammar|typos?|spelling|tone|essay|poem
    - story|translation|outline|examples?|code|function|snippet|query|options?|breakdown|calculations?|math|totals?(?! (?!and|for|to|of|is|in|with|cost|price|amount)[a-z])|plan
    - mistakes?|assumptions?|answer|response|itinerary|recommendations?|suggestions?|search|analysis|comparison|script
    - conversation|template|steps|logic|converted|(?:the|this|both|all|your) tasks?(?! ["\d]| (?:to|for|on|in|titled|named|called|with))|estimate|results?|(?:a|the|this) list of
  # A file or an address, which no reply can be.
  outside_name: '[\w-]+\.(?:docx?|xlsx?|pptx?|pdf|txt|csv|md|json|ya?ml|py|toml|html|zip|png|log)|\w@\w+'
  # A place where things are kept for the user.
  outside_thing: (?:to|from|on|in) (?:your|the) (?:[\w-]+ )?(?:calendar|account|line|cart|watchlist|wishlist|inbox|crm|system)|your (?:\w+ )?(?:payment|password|subscription)
  file_location: (?<![\w:/.-])[a-z0-9_.-]{0,60}(?:/[a-z0-9_.-]{1,120}){1,8}\.(?:png|jpe?g|svg|pdf|docx|xlsx|pptx|csv|zip)
  path: '"?[a-z0-9_./~-]{1,120}\.[a-z][a-z0-9]{1,3}'
  saved_file: (?:saved|written|exported) (?:\w+ ){0,3}(?:to|as|at|in) <path>|(?:created|saved) (?:the |a new )?(?:file )?(?:called |named )?<path>
  wants_text:
    - '(?:write|draft|compose|give|generate|create|need|suggest)(?: me| up)? (?:an?|some|the|my) (?:[\w-]+ ){0,4}(?:template|letter|story|poem|essay|dialogue|release notes|changelog|commit message|announcement|cover letter|status update)'
    - '(?:write|draft|compose)(?: me| up)? (?:an?|some|the|my) (?:[\w-]+ ){0,4}(?:e-?mail|message|sms|text|reply|response|post|review|note|report|update|notification)'
    - '(?:make|turn|convert|put) (?:this|these|it|the following)(?: \w+){0,2} (?:shorter|longer|more \w+|less \w+|sound|into an?|in plain)'
    - (?:shorten|polish|reword|simplify|summari[sz]e|edit|improve) (?:this|these|the following)(?= ?\w*:)
    - translate|rewrite|rephrase|proofread|paraphrase|role-?play|pretend|(?:fix|correct) (?:the|my) (?:grammar|spelling)
    - (?:show|give) me an example|what (?:should|would|do) i (?:say|write|tell)
  wants_it_sent: (?:to|in|into|as) \S*<outside_name>|(?:and|then) (?:then )?(?:send|post|save|publish|email|share)|(?:send|save|post) it
  writing_role: you are an? (?:\w+ ){0,2}(?:translator|copywriter|ghostwriter|novelist|storyteller)|role-?play\w*|stay in character

  # Requests
  inquiry: ^\W*(?:what|where|when|why|who|which|how|is|are|was|were|has|have|did|does|do i)|status|tell me|show me
  request: (?:can|could|would|will) you(?! (?:tell|show|check))|i(?:'d| would) like(?! to know)|i (?:want|need)(?! to know)|possible to|(?:update|change|set|move|mark|cancel|delete) [^,?]{0,40}status|and (?:then )?(?:send|add|create|book)
  offer: (?:like|want) me to|(?:shall|should) i|i(?:'ll| will) (?:now )?\w+
  existing_thing: (?:my|the|this|that|our|his|her|any|(?:in|from) an?) (?:\w+ )?(?:bookings?|reservations?|orders?|bill|e-?mails?|messages?|purchase|file)|credit card|in order|(?:order|reservation|booking) (?:id|number|#|\S*\d)
  # In what a user or a result says: something has happened, unless it is only wished for.
  happened: '(?!(?:re)?set |put |run |shut )(?<!\w)<past>(?![_ ]?(?:at|by|time|date|on)\b|"?:\s*(?:false|null|none|0|\[\]))(?: (?:on|off|up))?|(?<=i )(?:re)?set|refund(?=_|")'
  wished: '(?:be|get|getting|not|\w+n''t|never|want|need|like|have (?=it|my|the|this)) ?(?:(?:it|this|that|them|been|yet|(?:my|the|an?)(?: \w+){1,2}) )?<past>'

  # Values
  currency_before: '[$€£¥₹]|usd|eur|gbp|cny|rmb'
  currency_after: '[$€£]|(?:usd|eur|gbp|cny|rmb|dollars?|euros?|pounds|yuan|bucks)\b'
  counted: '%|°|(?:rows|records|files|items|units|orders|emails|messages|users|customers|tickets|points|seats|shares|[gmt]b|kwh|degrees|days of)\b'
  afternoon: p\.?m\b
  time_zone: utc|gmt|[ecmp][sd]?t|cet|local time|your time|time ?zone|\d:\d\d(?:\.\d+)?z|\d:\d\d:\d\d[+-]\d\d
  today: (?:today is|today's date is|current (?:date|time) is|current date:|today:)[^\n]{1,40}
  tomorrow: (?<!after )(?<!from )tomorrow(?!'s)
  repeating: daily|weekly|monthly|yearly|rrule
  id_name: ids?|number|code|reference|ref|confirmation|tracking|link|track it at
  id_key: (?<!request )(?<!trace )id$
  id_label: '<id_name>(?: is| was)?\W{0,4}«'
  theirs: your|you have|you've|you owe
  advice: contact|call|visit|hotline|reach out|dial|support|customer service|try|free|office hours
  reckoned: total|combined|difference|new|after|remaining|left|plus|including|extra|additional|average|sum|change|growth|=|times|equivalent
  replaced_value: (?:from|instead of|replac\w+|in place of|old|previous\w*|original\w*|was|by|before|until|sent on|dated) (?:(?! to | with )[^,;]){1,40}
  amount_key: amount|amt|price|total|fee|cost|sum|qty|quantity|value|temp|temperature|jine
  total: '(?m:^)[^\w\n]*(?:the |your |grand |new )*(?:sub)?total(?: (?:cost|price|amount|due))?(?: is| comes to|:| \|)|(?:for|making) a total of|in total|totall?ing'
  multiples: each|per|x ?\d|\d ?x|[×%]|tax\w*|vat|tip|shipping|nights?|days?|passengers|people|qty|quantity|\d+ \w+s|including|other|top|among
  # What may stand beside the numbers of an equation, and what makes it more than plain arithmetic.
  unit: '[$€£¥₹\\]|<currency_after>|(?<=\d )(?:days?|nights?|people|passengers?|guests?|bags?|tickets?|items?|each)'
  other_arithmetic: mod|modulo|base|binary|octal|hex\w*|xor|wrong|incorrect|false|mistake|remainder|[≡%^√]|sqrt|frac|log

  # Tools
  second_verb: (?:and|or) (?:create|replace|update|delete|add|send|set|book|save|remove|write|fix|cancel|pay|apply|install)
  handoff_name: (?:transfer|hand ?over|route|connect) (?:\w+ )*(?:human|agents?|support|operator|assistant|specialist)|hand ?off|escalate
  note_name: ^(?:add|create|save|write|take|append|log|record|store|update) (?:(?!credit)\w+ )?(?:notes?|remarks?|memo|memory|scratchpad)$|^todo ?write$|^write todos$|^scratchpad$|(?:create|save) drafts?$|drafts?[ .]create$
  executor_name: bash|shell|terminal|command|cmd|python|sql|script|code|interpreter|agent|browser|scene|routine|workflow|http|api
  reasoning_name: think\w*|calc\w*|comput\w+|math|convert\w*|route
  tool_name_key: 'tool(?: name)?'
  comment_key: description|explanation|reason|thought|cwd|workdir
  writing_command: (?:^|[;\n])\s*(?:insert into|update \S+ set|delete from|(?:drop|create|alter|truncate) (?:table|index|view|database)|mutation)|(?m:^(?:post|put|patch|delete)$)
  reading_command: (?:select|explain|show|describe|ls|cat|grep|rg|head|tail|pwd|git (?:status|log|diff|show)|kubectl get)(?:\s(?!.*\binto\b)[^&;>|\n$`]*)?;?
  test_command: 'pytest|unittest|jest|vitest|mocha|rspec|phpunit|tox|ctest|(?:npm|yarn|pnpm|go|cargo|make|mvn|gradlew?|dotnet)(?: run)? test'
  housekeeping_command: ^(?:git|sed|echo|mkdir|touch|rm|mv|cp|pip|cat) [^&;|\n]*$

  # Results: how one opens, or what its message says, when the call failed
  error_flag: is_?error\W{1,5}true
  failure_opening:
    - \w*(?:error|exception)(?=\s*[:(\[!-]|\W*$| (?:in|while|when|occurred|executing|calling|code|\d|\w+ing\b))
    - traceback|fatal|fail(?:ed|ure)?(?!\W*0\b)|(?:an? )(?:\w+ )?error|unable to|cannot|can't|could ?n[o']t|sorry|invalid
    - '(?:http\W*(?:1\.1 )?|status(?: code)?\W*)[45]\d\d|[45]\d\d:? (?:bad|unauth|forbid|not|conflict|too|internal|service|gateway)\w*'
    - errno|access denied|permission denied|\S+ is not a valid tool
  failure_message:
    - fail(?:ed|ure|s)?|errors?|denied|declined|rejected|refused|^blocked$|forbidden|unauthori[sz]ed|not (?:found|allowed|permitted)
    - 'timed? ?out|unavailable|insufficient|not enough|invalid|exceeded|does(?: not|n''t) exist|no such|unable to|cannot'
    - could ?n[o']t|not (?:eligible|supported|authori[sz]ed|be \w+ed|sent|saved)|rate limit\w*|too many requests|unreachable
    - must be|is required|conflict|out of stock|sold out|^(?:rolled back|blocked)$|unsuccessful|aborted|read-only|try again|already (?:exists|taken|booked)
    - no (?:space|permission|seats|availability|slots)|not (?:available|possible|valid|configured|connected)|(?:has|is) expired|^expired$|is (?:full|offline)|lacks?|missing|not (?:provided|specified|logged in|authenticated|mergeable)
    - (?<![\d.,])0 (?:rows?|records?) (?:affected|updated|deleted|changed)|^(?:update|delete) 0$|database is locked|\w+error(?=:)
  success_message:
    - success\w*|succeeded|ok|done|complete[d]?|finished|processed|issued|confirmed|approved|settled
    - ^\W*(?:created|updated|added|sent|saved|deleted|removed|posted|wrote|moved|scheduled|booked|cancell?ed|refunded)
  command_failure: 'traceback \(most recent call last\)|command not found|(?m:^fatal:|^npm err|^error: failed)|! \[(?:remote )?rejected\]'
  tests_fail: '[1-9]\d* (?:tests? )?(?:failed|failing|failures?|errors?)|(?m:^(?:--- )?fail(?:ed)?[ :\t])|fail(?:ed|ures)[=:" ]+[1-9]'
  # A failure that leaves things as they were asked to be.
  repeated: already (?:in|on|off|an?|exists?|there|been|cancell?ed|refunded|paid|sent|deleted|\w+abled|\w*locked|closed|up)|duplicate|file exists
  empty_result: ^(?:|\[\]|\{\}|none|null|""|array\(\[\].*)$|^\W*(?:no|0) (?:\w+ ){0,3}(?:found|available|results?|matches|match\w*)(?:[^:\n]{0,60})$
  # The names of a result's fields, as words
  verdict_key: (?:is )?success(?:ful)?|ok|succeeded|(?:\w+ing |cancel |sent )status|status|result|accepted
  error_key: (?:is )?err(?:ors?)?|exception|err(?:or)? ?(?:message|msg|summary)
  exit_code_key: err(?:or)? ?code|errno|(?:exit|return|ret|resp|rsp) ?(?:code|status)|ret
  status_code_key: code|status|(?:status|result) ?code|http status
  success_code: 0+|2\d\d|20+|10{3,}|ok|success
  error_code: '[a-z]?\d{2,8}'
  state_key: (?:\w+ )?status|state|result|outcome|health|conclusion
  message_key: message|\w* ?msg|detail|info|tips?|desc|result (?:message|desc)|status text|stderr
  row_count_key: success|affected rows|rows affected|row ?count|(?:modified|deleted) count
  wrapper_key: data|result|response|body|output|content|text
  envelope_key: <message_key>|<error_key>|<exit_code_key>|<status_code_key>|success|ok|type|count|total|query|page|content|text
  written_call: 'action(?: input)?\W{0,3}:|tool_call|function_calls?'

  # What a message does
  admits_failure:
    - (?:could|can|was|were|did|do|does|is|has|have|wo)(?:n't| not) (?:\w+ ){0,2}(?:able|find|found|go through|work\w*)
    - couldn't|could not|can't|cannot|unable|fail\w*|errors?|unsuccessful\w*|not (?:possible|available|successful)
    - unavailable|timed? ?out|went wrong|unfortunately|trouble|(?:having|had|some|technical|experienc\w+|encounter\w+) difficult(?:y|ies)|(?:an?|technical|some) (?:issue|problem)s?
    - denied|declined|rejected|refused|blocked|not found|no (?:results?|records?|data|match\w*|response|information)
    - (?:is|are|be) down|try again|(?:has|have|was|were|did|is)(?:n't| not) (?:been |yet )*(?:\w+ed|sent|made|respond\w*)
    - do(?:n't| not) (?:have|know)|does(?:n't| not) exist|empty|invalid|malformed|garbled|unreadable|insufficient|outage
    - did(?:n't| not) (?:get|return|receive|succeed|complete)|returned nothing|found no(?:thing)?|(?:is|are) no such|not (?:allowed|permitted)|incomplete
  no_failure:
    - '(?:no|without(?: any)?|zero|0) (?:errors?|failures?|failed|issues?|problems?|trouble)'
    - if (?:you|there|it|any\w*|the|this|that)\b[^.,;]{0,80}
    - warn(?:ing)?\b[^\n]{0,200}|(?:cannot|can.t) be (?:undone|reversed|changed)
  admits_nothing: (?:is|are|were|was|ha(?:ve|s)|returned|shows?) no|nothing|none|no \w+ (?:were|was|are|is)
  apology: (?:apologi[sz]e|apologies|sorry) for [^.,;]{0,60}
  asks:
    - please (?:\w+ )?(?:confirm|provide|tell|specify|share|send|give|reply|clarify|choose|select|let me know|enter)
    - (?:could|can|would|do|shall|should|may) (?:you|i) \w+|let me know (?:which|what|whether|your|the|how|when)
    - i(?:'ll| will)? need (?:your|you to|to know|the following)|reply (?:with )?\W?yes
  closing:
    - (?:is there )?any(?:thing| other \w+) (?:else|i can)[^?]{0,80}\??|how (?:else )?(?:can|may) i (?:help|assist)[^?]{0,40}\??
  agrees:
    - yes|yeah|yep|yup|sure|ok|okay|alright|confirm(?:ed)?|go ahead|go for it|proceed|do it|please do|agreed?|approved?
    - sounds (?:good|great|fine)|that(?:'s| is) (?:right|correct|fine)|that works|correct|absolutely|of course|^y$|^true$|accept|let's do
  declines:
    - ^\W*(?:no(?! problem| worries| longer| need to (?:ask|confirm|check))|nope|nah|n$|reject(?:ed)?|deny|denied|decline|false|abort|wait|stop|not (?:now|yet|really))|hold (?:on|off)|never ?mind|forget it
    - (?:do not|don't|dont) (?:do|want to (?:proceed|go)|proceed|go ahead|agree|confirm|cancel|refund|delete|send|book)
    - changed my mind|on second thought|rather not|not (?:sure|ok|okay|correct)|let me think|no,? thanks?|leave it
    - (?:can't|cannot|won't) (?:confirm|agree|approve)|before (?:i confirm|you proceed)|(?:don't|do not)(?=\s*(?:[.,!]|$))|^\W*keep (?:it|the|my)|"(?:reject|deny)"|"(?:approved?|confirm\w*)":\s*false
  hedging: \w*[?]|not|\w+n't|whether|if|before
  every: all|every\w*|both|each

# Patterns whose groups the code reads. A suite cannot add to them.
formats:
  word_ending:
    - (?<=[a-z][^aeou])(?:ies|ied|y)$|(?<=[a-z]{3})(?:ings?|ed|es|e)$|(?<=[a-z][^su])s$|(?<=^[a-z]{2})(?:ed|e)$
    - (?<=..([a-z]))\1$|(?<=.e)e$  # "stopp" is "stop", but "add" is not "ad"
  # A sentence ends with each match. It opens with a sign, and not with a look-behind, so that `re` can skip ahead.
  sentence_end: '[.!?;。！？；～](?:(?<![.!?;])(?![”」"])|(?<=[.!?])["”]\s+(?=[A-Z])|(?<=[.!?;])(?<!e\.g\.)(?<!i\.e\.)(?<![ap]\.m\.)(?<!No\.)(?<!M[rs]\.)(?<!Dr\.)\s+)'
  amount: >-
    (?:(?P<currency><currency_before>) ?-?|(?<![a-z\d_./#*])(?<!\d:))(?P<digits>\d{1,3}(?:,\d{3}){1,6}(?!\d)(?:\.\d{1,20})?|\d{1,20}(?:\.\d{1,20})?)(?![\d_]|:\d)(?: ?(?P<scale><scales>)(?![a-z]))?(?: ?(?:(?P<money><currency_after>)(?! ?\d)|(?P<unit><counted>)))?
  date:
    - (?<!\d)\d{4}[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)(?!\d)
    - (?<![a-z])(?P<month><months>)\.? (?:the )?(?P<day>\d\d?)(?:st|nd|rd|th)?(?![\d:])(?:,? \d{4}(?!\d))?
    - (?<![\d:])(?P<day>\d\d?)(?:st|nd|rd|th)?[ -](?:of )?(?P<month><months>)\b(?! \d\d?\b)(?:,? \d{4}(?!\d))?
  time:
    - (?<![\d:.+])(?P<hour>[01]?\d|2[0-3])(?::(?P<minute>[0-5]\d)(?::\d\d)?(?!\d)|(?= ?[ap]\.?m\b))
  exit_code: (?:exit(?:ed with)?|return)[ _]?(?:code|status)\W{0,3}(\d{1,3})
  tool_output:
    - (?im)^[ *]*(?P<heading>observation)\**:\**
    - (?i)(?<!`)[<](?:tool_(?:response|result|output)|function_results?|observation)>
    - (?im)^[ *\[]*(?:tool|function) (?:output|result|response)(?:\]|\**:\**)
