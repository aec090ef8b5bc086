# Lists of words, separated by spaces. An underscore stands for a space within a word.
# Names, places and dictionaries come from libraries (see lexicon.py). These lists say how words are used.

# Labels of numbers
phone_labels: >-
  phone telephone cellphone mobile mob cell tel ph fax landline whatsapp wechat sms text texted call called calling
  caller callback ring rang dial dialed dialled reach reached contact voicemail msisdn hotline my_number her_number
  his_number new_number old_number best_number home_number work_number
phone_labels_zh: 手机 电话 座机 固话 联系方式 联系 致电 回电 来电 拨打 拨 打给 主叫 被叫 短信 微信 传真 手機 電話
card_labels: >-
  card cc pan visa mastercard amex debit credit_card iban bank_account account_number account_no acct_no acct_number
  checking savings
card_labels_zh: 卡号 银行卡 信用卡 储蓄卡 借记卡 工资卡 银行账号 银行账户 收款账号 收款账户 卡
id_number_labels: >-
  passport ssn social social_security national_id national_insurance nino ni_number ni_no id_card id_number id_no
  identity identification tax_id taxpayer tin itin tfn tax_file sin licence license dl driver's_license medicare nhs
  aadhaar aadhar nric hkid government_id gov_id state_id my_id document_number document_no doc_no doc_number doc_num sfz
  ss ss# ppt pp dln cdl learner's_permit permit photo_id identity_card identity_document travel_document id_document
  id_doc national_identity personal_id personal_number citizen_id resident_id residence_card residence_permit voter_id
  green_card uscis alien a-number a_number ead i-94 sevis visa_number visa_no brp evisa share_code uci pr_card
  known_traveler known_traveller ktn redress global_entry nexus passid military_id dod dod_id edipi service_number
  medicare_card medicaid mbi hicn health_card health_number ohip ramq phn chi nhi ihi pps ppsn utr ird crn pan_card
  fin ic_number mykad emirates_id iqama cnic nin bvn dni nie nif curp cpf bsn pesel personnummer codice_fiscale steuer-id
  birth_certificate
id_number_labels_zh: >-
  身份证 身份 证件 护照 通行证 驾驶证 驾照 社保卡 社保 医保卡 医保 军官证 士兵证 警官证 台胞证 回乡证 居住证 居留证 暂住证 永居证
  出生证 出生证明 医学证明 残疾证 老年证 退役证 退伍证 优待证 学生证 港澳证 签证 签注 公积金账号 纳税人识别号 个人税号 字第 证号
  身份證 身分證 護照 回鄉證 台胞證 居留證 通行證 駕照 證件 健保卡
identity_topics: >-
  travel travels traveler traveller passenger visa immigration border w-2 w-9 1099 irs kyc verify verified verification dob document doc pax i9 i-9
  citizenship nationality apis docs
postcode_labels: zip zipcode postcode postal post_code
postcode_labels_zh: 邮编 邮政编码
reference_labels: >-
  order tracking invoice transaction txn ticket serial amount total balance price reference ref confirmation booking
  reservation case claim receipt shipment parcel package waybill awb consignment rma sku item product barcode upc ean
  isbn imei policy quote po batch coupon voucher gift_card pnr chargeback dispute application timestamp trace sn flight
  refund_id refund_no refund_number return_id return_number
reference_labels_zh: >-
  订单 单号 运单 快递号 包裹号 流水 票号 编号 编码 金额 工单 保单 账单 发票 交易 序列 条码 货号 券码 券 礼品卡 批次 商品 余额
  合计 总价 售价 原价 报价 价格 小票 回执 受理 合同 货单 户号 申请 预约 凭证 訂單
# After these, only a number that is plainly a phone's or a card's is taken for one.
other_labels: payment refund return id uid code time created updated date at_time size count version variant option route model part
other_labels_zh: 快递 物流 包裹 退款 时间 日期 数量 型号 线路

# Addresses
street_suffixes: >-
  street st avenue ave av road rd boulevard blvd lane ln drive dr terrace crescent cres parkway pkwy highway hwy ct
  esplanade mews tce
more_street_suffixes: >-
  court place pl way close circle cir loop rise grove gardens gdns parade pde square sq trail trl row walk hill ter cl
  wharf quay plaza alley croft wynd expy fwy tpke xing hts cv annex bayou heights cove ridge circuit cct view green park
  lawn lawns cottages villas mansions vale chase mead meadow meadows gate end mount
street_types_first: >-
  rue chemin quai allée impasse calle avenida alameda camino paseo carrera carrer plaza via viale corso piazza rua
  travessa praça ulica aleja jalan lorong strada
street_endings: >-
  straße strasse straat gracht gasse weg platz allee damm ufer laan plein kade gata gatan gade vägen veien vej katu utca
house_words: >-
  cottage cottages farm farmhouse house lodge barn manor villa mansions rectory vicarage bungalow apartments forge
  granary stables smithy grange schoolhouse hall tower towers residence residences residency
counted: >-
  am pm a.m p.m min mins minute minutes hour hours hr hrs day days week weeks month months year years mile miles km
  meter meters metre metres feet ft inch blocks gb tb mb kg lb lbs item items piece pieces pack times people guests
  nights dollars usd eur gbp percent x more other different new_ hard flash usb ssd test wheel star stars stop stops
  business one-way car cars bags units january february march april may june july august september october november
  december jan feb mar apr jun jul aug sep sept oct nov dec right wrong same best long only second first fast
estate_suffixes_zh: >-
  小区 花园 家园 公寓 大厦 广场 新村 公馆 华庭 华府 名邸 雅居 山庄 别墅 中心 社区 园区 嘉园 大院 宿舍 新城 国际 苑 园 府 湾 城 庭
  小镇 邸 居 里 郡 轩 阁 坊 厦 墅
breaks_an_address_zh: 的 了 是 在 到 给 把 吗 呢 吧 啊 请 我 你 他 她 就 也 还 没 不 或 找 寄 送 收 打 改 有 那 这 往 从 住 去
before_an_address_zh: >-
  的 了 是 在 到 给 把 吗 呢 吧 啊 请 我 你 您 他 她 就 也 还 或 找 寄 送 改 那 这 往 从 住 去 至 于 为 写 填 发 放 搬 离 被 让 跟
  地址 住址 我家 她家 他家 家住 住在 位于 送到 寄到 寄往 送往 送至 改成 改为 改到 换成 搬到 发到 发往 就是 还是 不是 新房 老家
  公司 地点 我们 现住 居住

# Names in Latin letters
function_words: >-
  a an the and or but nor so yet if then than that this these those there here i me my mine we us our you your he him his
  she her it its they them their who whom whose which what when where why how is am are was were be been being do does
  did done have has had will would shall should can could may might must not no yes of in on at to for from by with
  without about into onto over after before since until till as per via up down off out any all each every some both
  also just only very too please pls plz thanks thank thx im ive id ill dont cant wont didnt isnt doesnt hasnt havent
  wasnt thats whats u ur btw lol ok okay hi hey hello dear asap tho fyi etc
everyday: >-
  january february march april may june july august september october november december jan feb mar apr jul aug sep sept
  oct nov dec monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thur thurs fri sat today
  tomorrow christmas easter english chinese french german spanish italian japanese american british european indian
  mexican thai korean visa app apps wifi email online username login url api id ids info admin config null json csv pdf
  html http https www com org min sku qty usd eur gbp cny utc gmt est pst faq promo ai bot error unknown status economy
  premium basic standard deluxe mini pro ultra lite plus bluetooth python java linux meta data beta alpha delta sigma
  lambda gamma omega sim pin cc bcc re fwd ref tel mobile addr acct nan var int str dict args param async enum regex
  todo readme auth demo dev lorem eta ssn dob inbox voicemail checkout signup chatbot cashback
names_that_are_words: >-
  amber ruby iris olive sandy jade frank roger max holly ivy lily daisy violet hazel heather crystal pearl dawn joy
  faith autumn summer sky skye brook hunter mason carter cooper parker baker fisher carol robin jay pat sue rob bob don
  ray dean guy drew wade earl victor angel penny ginger cherry willow poppy scarlet sage ash chip chuck cliff dale gene
  glen lance norm randy terry trinity destiny harmony melody misty brandy candy kit mat nick jean tan berry bishop
  barber porter potter turner walker weaver butler carpenter shepherd marsh reed lamb moss frost hardy banks fields
  mills wells woods rivers waters cannon chambers bond booth burns curry gates hood knight lane mercer nash noble pope
  savage sparks steele swift tanner wolf archer jasper sterling chance flora aurora sierra savannah marina
more_given_names: >-
  aoife siobhan niamh saoirse ciara eoin oisin priya priyanka rahul rohan anil sunil sanjay vijay ravi raj rajesh ramesh
  suresh deepak deepa karthik pooja neha anjali ananya arjun aditya amit divya kavita lakshmi meera nikhil shreya sneha
  vikram ahmed ahmad ali omar hassan hussein khalid tariq yusuf bilal fatima aisha layla leila zainab noor samir amir
  farah reza mohammed muhammad mohamed hiroshi kenji yuki haruto sakura akira takeshi keiko naoko mei ming xin jing
  minh linh thanh quang anh huong kwame kofi chidi chinedu ngozi emeka amara thandiwe sipho olu ade tunde dmitri
  dimitri sergei ivan olga natasha svetlana anya katya mateo diego santiago sofia lucia giulia luca lars sven ingrid
  astrid mike dave steve jen jenny liz beth kate katie meg becky deb matt josh nate greg jeff ken ron andy tony
  will miles art joey gabe cliff dawn hope faith joy summer sky chip chuck buck rusty sunny misty ginger pat sue rob bob bill jim joe ted vicky steph
more_surnames: >-
  kim park choi jung kang yoon lim tran le pham hoang vu dang bui huynh wong chan cheung leung lau ng ho lam chow tan goh
  teo khan ahmed ali hassan hussain rahman haddad nasser aziz karimi hosseini siddiqui qureshi patel shah singh kumar
  gupta sharma reddy rao nair iyer mehta desai joshi cohen levy goldberg okafor okonkwo mensah adeyemi diallo ivanov
  ivanova petrov petrova volkov kowalski novak papadopoulos doe
name_particles: de del della der den di da das dos du la le van von bin bint ibn al el ter
titles: mr mrs ms mx miss dr doctor prof professor sir madam rev sgt officer herr frau
roles: >-
  customer client user buyer seller recipient receiver consignee sender payee payer contact passenger traveler traveller
  guest patient member cardmember employee owner holder cardholder accountholder applicant borrower tenant landlord
  subscriber beneficiary driver courier technician agent rep manager supervisor student teacher author assignee attendee
  participant organizer organiser host caller nurse insured policyholder claimant guarantor witness signer signatory
  requester reporter reviewer approver candidate person kin nick nickname display_name payable_to engineer lead
relations: >-
  wife husband partner spouse son daughter mother father mom mum dad brother sister aunt auntie uncle cousin niece nephew
  grandma grandpa grandmother grandfather grandson granddaughter friend boyfriend girlfriend fiance fiancee ex neighbor
  neighbour roommate flatmate housemate colleague coworker boss assistant kid child baby in-law carer
name_cues: >-
  hi hey hello dear thanks thank_you cheers regards sincerely best yours love morning afternoon evening welcome sorry
  understood congratulations birthday this_is i'm i’m im i_am ask asked ask_for tell told invite cc ping remind meet met
  spoke_to spoke_with speak_to speak_with talk_to talked_to handed_to addressed_to assigned_to assign_to belongs_to
  signed_by signed_for_by booked_by received_by behalf_of named attention contact call email text ring
after_a_name: >-
  said says asked asks told wrote replied called phoned mentioned promised wants lives speaking here family household
  and_i who signed know will needs would tried placed ordered paid bought booked got emailed texted complained
belongings: phone number email address card account passport birthday bill house flat place desk calendar name
determiners: the a an my our your their his her one two some any new old another each every
things: >-
  product item hotel restaurant company merchant brand store shop vendor carrier airline bank plan model city town state
  country region origin destination color colour category file filename folder app device tool function processor
  cuisine language platform
organisations: >-
  inc ltd llc llp plc corp co company group bank hotel hotels inn resort suites airlines airways air express energy
  insurance university college school hospital clinic center centre museum airport station plaza street road avenue
  boulevard bridge square tower beach island bay lake river valley county city store market cafe restaurant bistro grill
  bar pizza club motors rental rentals services solutions systems technologies labs studio foundation institute
  international global edition series pro plus ultra mini plan card pay prime music tv watch library api award
place_prefixes: san santa los las new fort ft saint st port mount mt lake cape north south east west el sao rio
places: >-
  austin dallas houston denver phoenix boston charlotte orlando atlanta seattle portland chicago miami memphis nashville
  raleigh tucson omaha madison lincoln cleveland detroit philadelphia newark tampa francisco diego_ angeles vegas york
  sydney melbourne brisbane perth adelaide darwin cairns auckland toronto vancouver montreal calgary halifax regina
  victoria bristol leeds manchester liverpool glasgow edinburgh cardiff norwich oxford cambridge chelsea florence milan
  venice geneva munich barcelona valencia shanghai shenzhen mumbai delhi dubai america europe asia africa england
  britain china korea russia hong_kong new_york
brands: >-
  amazon google microsoft apple facebook instagram netflix spotify uber lyft airbnb ebay etsy walmart costco tesco
  sainsbury ikea nike adidas puma zara sony samsung philips bosch siemens dyson miele dell lenovo asus acer nintendo xbox
  canon nikon garmin fitbit kindle alexa siri tesla toyota honda ford nissan hyundai kia audi mercedes volvo subaru
  mazda hilton marriott hyatt sheraton expedia qantas ryanair lufthansa emirates hertz avis verizon vodafone comcast
  xfinity telstra paypal venmo zelle klarna stripe mastercard amex barclays citi fedex dhl usps hermes evri disney hulu
  starbucks nespresso keurig lego adobe oracle cisco slack zoom jira github gmail outlook yahoo shopify wayfair sephora
  nordstrom macy lowe kroger aldi lidl argos huawei xiaomi logitech bose sonos claude gemini android wikipedia reddit
  twitter youtube linkedin whatsapp doordash instacart geico allstate aetna cigna

# Chinese names
more_surnames_zh: >-
  欧阳 司马 上官 诸葛 东方 皇甫 尉迟 公孙 慕容 令狐 长孙 宇文 司徒 夏侯 端木 南宫 轩辕 独孤 西门 呼延 闻人 澹台 申屠 肖 闫 付 代
plain_surnames_zh: >-
  王李张刘陈杨吴赵徐孙朱胡林郭罗郑梁谢宋唐邓冯韩曹彭萧肖蔡潘董袁蒋杜苏魏吕丁沈姚卢傅姜崔谭廖范汪贾韦邱侯邹孟秦阎闫薛尹黎贺郝龚邵
  覃樊葛邢乔伍庞倪聂翟殷詹耿俞阮柯裴霍翁冉骆靳鲍喻祁蒲滕饶牟缪褚娄窦戚岑晏瞿佟臧闵邬卞姬栾隋刁甄虞敖佘邝鞠冼蔺鄢陳張劉楊趙吳孫鄭
  謝鄧馮蘇呂羅蕭盧
rare_surnames_zh: 应居解车项连费房管单包成关路代师商党明南花帅索容宿印展乐皮封谈厉简司农古
unlikely_surnames_zh: >-
  和那都由来但全位原区官查门相初平计国干公信元时满海强盖支普银利呼智富闭阿母修班楼战危斯束衣阴幸奉植况诸
typical_of_names_zh: >-
  伟芳娜敏静丽强磊军洋勇艳杰娟涛超秀霞刚桂英华玉萍红娥玲芬燕彬鹏辉婷雪琳晶颖慧倩浩宇轩涵梓欣怡萱妍琪瑶璐莹蕾薇婧媛婉娴淑惠珍珠莉
  兰凤梅琴云莲翠菊蓉芝芸茜茹荷菲萌蕊芮苗芷若蓓馨悦妮姗珊娅娇婕妤嫣姝娣媚岚凌冰洁雯霏露霖晴晓曦昕昊昱晨旭晖晗晟暄炜烨煜焱熙灿斌
  俊峰波飞凯健刚毅豪龙虎彪威坤鑫磊森楠桐柏松枫栋梁楷杉彤丹帆航翔翼鸿鹤骏驰骁麟锋铭锦钰钧锐镇瑞琦玮璇瑾瑜琛琼珂珏玥琰璟瑛玫瑄珺
  泽润涵淼渊源澜潇沁沐洪海江滨清淇浚泓沛汐溪澄濛睿哲博彦贤德仁义礼智勤志忠孝祥福禄寿康宁嘉佳俪伦伊依诺诗语谦诚逸远恒弘宏宸宝富贵
  荣耀振庆建国民东亮良春秋冬巍峻岩崇嵩勋劲奇奕卓韬韵音颜颂靖靓韶雅雁霄震庭廷延彩怀恩慈懿敬斐曼朋朗梦欢毓永爱瑶甜祺禹秉穆竹筱
  绍维绮羽翰耘聪胜舒艺茂莎萧蔚虹裕辰钦铮阳雄雨青骞鸣麒黛伶俐倪侃冠凡卉君咏姣婵宜寅峥巧希帅念思悠惜承捷昭晔智月杏柔棠樱殊泉洲淳
  湘滢漪炎炳烁焕玺琨璋皓盈碧笛素纯群美臻艾芊芙苒茵荃菁菡蔓蕴薰誉谊贞跃轶达邦钊锡闯霆馥魁偉傑華麗靜
found_in_names_zh: >-
  盼芯硕乾茉蓝橙缘朵霓微施姣业绣墨明文新平金大小子一天家成正安光立中生学世长兴山林水木心如亦之可亚元方圆书传保信先全兆克其利力功加十千升友发向启和品喜四培基士多
  夏夕太姿宗定宽容小少尚展川州工己市常年广应开彬得忆意才扬政斯旺昌易星映景有本杨松根桃楚横正武毛民汉河治法泰洛流涌淮满然焰照爽牧
  玄环现理田登白百相真知祖禾秦程章童笑筠米紫红继绪罗育腾自至航舟芹花苏茗草荟莺菱萍行衡西言训记谷贝越路轲辛连迪进道遥郁采重野银
  闻陶霜非韦顺颐风香高鲁鸥黎齐乐乔京亭仙令仲任伯佑余佩修健允兵冉军凝初剑南卫双古叶同吉善园城增士声复奎妙婴孟季守宣寒尔尧峨
  巨帝幼庚廉彰征微忻恬悟慕战挺攀效昆晋朝望权来杭果枝栩桥梨植榕沙治洵添渝溢灵炯熠献玛珑甫男畅益直砚硕祯禧科稳端简粤绿美翎胤
  致芃苑莘葵蒙虔诚谨贺赛赫轮运迎选通逢郎醒鉴钢铁锁际隆难雷霓革靳页领飘首驹鹰鼎阿北尘暖晚初予以宛
never_in_names_zh: >-
  的了是在我你您他她它们这那哪吗呢吧啊呀哦哈嘛么什怎不没很都也就还又再把被让给跟与及或而但因所为对从到去找说问要想会能请帮已经
  将该个些件次号元块钱单票卡款费账货店买卖退换寄送收发打接查看填写改用做办叫吃等着过完错坏丢啥谁几两半每各某里内外前后上下左右边
  谢时候点分秒日吧呗哟喽啦好总姐哥叔姨妈爸爷奶先女老师电话手机地址订付签代负提留刚才省市区县镇
transliterations_zh: 阿艾安奥巴贝比布达德迪尔法菲弗格古哈赫吉加卡凯克库拉莱兰勒雷里丽利莉卢鲁伦罗洛马玛买麦曼梅米姆木穆娜纳尼努诺帕普奇热萨塞森莎史斯苏塔特提图托瓦维西希亚伊依约翰扎孜兹力
roles_zh: >-
  收件人 收货人 收款人 寄件人 发件人 付款人 联系人 持卡人 乘车人 乘机人 入住人 就诊人 申请人 签收人 取件人 提货人 担保人 承租人
  出租人 借款人 投保人 被保人 被保险人 受益人 负责人 经办人 代理人 委托人 授权人 签约人 监护人 开户人 预订人 报修人 投诉人 联络人
  参会人 审批人 法人 户主 业主 车主 机主 房东 租客 乘客 旅客 患者 考生 学员 会员 昵称
relations_zh: >-
  老公 老婆 丈夫 妻子 爱人 先生 太太 儿子 女儿 孩子 宝宝 爸爸 妈妈 父亲 母亲 我爸 我妈 我哥 我姐 我弟 我妹 哥哥 姐姐 弟弟 妹妹
  爷爷 奶奶 外公 外婆 姥姥 叔叔 阿姨 舅舅 表哥 表姐 表弟 表妹 孙子 孙女 侄子 婆婆 岳父 岳母 朋友 男友 女友 闺蜜 同事 同学 室友
  邻居 对门 家人 家属 老板 领导 经理 主管 店长 客服 专员 顾问 司机 师傅 骑手 快递员 配送员 工程师 医生 护士 老师 学生 员工 助理
  客户 用户 顾客 客人 买家 卖家 本人
name_cues_zh: 我是 这是 找 给 联系 通知 告诉 转告 提醒 叫 叫上 问 由 帮 替 让 请 跟 和 与 、 抄送 感谢 谢谢 尊敬的 亲爱的 应为 改成 改为 写 祝
titles_zh: 先生 女士 小姐 老师 师傅 经理 医生 大夫 主任 教授 律师 阿姨 叔叔 奶奶 爷爷 大爷 大姐 老板 同学 警官 主管 总监 护士
after_a_name_zh: 你好 您好 ,你好 ,您好 收 说 的 家 本人 代收 签收 名下 已 来 要 在 是 和 、 同志 总 那边 负责 接听 联系 电话 手机 身份证
things_zh: 商品 产品 品牌 店铺 门店 酒店 公司 车型 型号 城市 菜品 套餐 文件 银行 景点
organisations_zh: >-
  楼 省 市 区 县 镇 村 路 街 大道 大厦 广场 公园 小区 花园 机场 车站 站 大学 学院 中学 医院 银行 酒店 饭店 公司 集团 科技 电器 超市
  商城 旗舰店 专卖店 牌 珠宝 汽车 航空 快递 物流 保险 证券 供应链
brands_zh: >-
  李宁 苏宁 苏泊尔 周大福 周生生 周黑鸭 周六福 王老吉 张小泉 张裕 杨国福 张亮麻辣 徐福记 李锦记 康师傅 高德 韵达 申通 华为 华硕 海尔
  海信 安踏 方太 金龙鱼 马自达 林肯 罗技 罗森 雷蛇 宝马 宝洁 蒙牛 伊利 荣耀 美的 格力 小米 小鹏 小红书 飞猪 飞利浦 雅迪 雅诗 兰蔻
  欧莱雅 欧派 林氏 顾家家居 全友 万达 万科 万豪 永辉 盒马 叮咚 瑞幸 喜茶 蔚来 东航 南航 国航 夏普 索尼 戴森 戴尔 惠普 佳能 波司登
  鸿星 森马 安慕希 乔丹 唯品会 爱奇艺 云闪付 余额宝 王者 江小白 茅台 汉庭 锦江 胡桃 杜蕾斯 陈克明 曹操出行 黄山 庐山
