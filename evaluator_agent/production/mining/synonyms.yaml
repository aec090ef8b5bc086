# Words and phrases that people use for the same thing when they ask for help. English endings need not be listed.
refund: refund, money back, reimburse, reimbursement, repay, 退款, 退钱, 退费, 退回钱, 钱退, 返款, 还我钱
return: return, send back, send it back, take back, 退货, 退掉, 退回去, 寄回
exchange: exchange, swap, replace, replacement, 换货, 更换, 调换, 换一个, 换个
cancel: cancel, cancellation, call off, terminate, unsubscribe, 取消, 撤销, 撤单, 退订, 不要了, 不想要
change: change, modify, update, edit, amend, alter, 修改, 更改, 变更, 更新, 改成, 改下, 改一下
delete: delete, remove, erase, 删除, 删掉, 移除, 注销
buy: buy, purchase, 购买, 下单, 订购
book: book, booking, reserve, reservation, appointment, 预订, 预定, 预约
reschedule: reschedule, postpone, rebook, 改签, 改期, 推迟
parcel: parcel, package, shipment, delivery, deliver, shipping, courier, 快递, 包裹, 物流, 配送, 运单, 快件, 发货, 派送
whereabouts: where, track, whereabouts, status, arrive, 到哪, 在哪, 哪里, 哪儿, 进度, 状态, 送到, 到货, 还没到
late: late, delay, overdue, 延迟, 延误, 晚点, 太慢
broken: broken, damage, defective, faulty, cracked, 坏了, 损坏, 破损, 故障, 碎了
failure: fail, error, not working, doesn't work, won't work, decline, reject, 失败, 报错, 出错, 用不了
lost: lost, missing, misplace, 丢了, 丢失, 遗失, 不见了
invoice: invoice, receipt, 发票, 开票, 收据
payment: pay, paid, payment, 支付, 付款, 付钱, 缴费
fee: fee, surcharge, commission, 手续费, 收费
price: price, pricing, cost, how much, 价格, 价钱, 多少钱, 售价, 报价
discount: discount, coupon, voucher, promo, promotion, 优惠券, 优惠, 折扣, 打折, 代金券
stock: stock, inventory, availability, sold out, 库存, 有货, 缺货, 现货, 补货
address: address, 地址, 收货地
password: password, passcode, 密码, 口令
login: login, log in, log on, sign in, signin, log into, sign into, 登录, 登陆, 登入
register: register, sign up, signup, enrol, enroll, 注册, 开户
account: account, profile, 账户, 账号, 帐号, 帐户
subscription: subscription, membership, 会员, 订阅
person: human, real person, representative, operator, live agent, 人工, 真人, 专员
complaint: complain, complaint, 投诉, 举报, 差评
warranty: warranty, guarantee, 保修, 质保
repair: repair, fix, mend, 维修, 修理, 报修
hours: opening hours, business hours, opening times, 营业时间, 几点开门, 几点关门, 上班时间
baggage: baggage, luggage, suitcase, 行李, 托运
weather: weather, forecast, 天气, 气温
