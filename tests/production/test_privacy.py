import json
import re
import subprocess
import sys

import pytest
from stdnum import luhn

from evaluator_agent.production.privacy import Redactor
from evaluator_agent.trajectory.messages import from_messages


@pytest.mark.parametrize(
    ("text", "detail"),
    [
        ("我的手机号13812345678，快点", "12345678"),
        ("打 +86 138-1234-5678 找我", "1234-5678"),
        ("打１３８１２３４５６７８", "１２３４５６７８"),
        ("座机 010-62751234", "62751234"),
        ("收货人：刘䶮", "䶮"),
        ("call (415) 555-2671.", "2671"),
        ("ring +44 20 7946 0958", "7946"),
        ("Phone: 4155552671", "2671"),
        ("写信到li.wei+shop@mail.example.cn谢谢", "li.wei"),
        ("身份证11010519491231002X。", "19491231"),
        ("SSN 078-05-1120", "1120"),
        ("Regards,\nAnn Roe\n020 7946 0321", "0321"),
        ("We have your licence number as R512-440-71-902-3.", "902"),
        ("USCIS# A204918377", "8377"),
        ("health card 4471 20583 2", "20583"),
        ("mine is JONES710238AB7CD", "710238"),
        ('{"id_type": "passport", "id_value": "QK402917"}', "402917"),
        ('{"travel_document": {"kind": "P", "id": "LT5520194"}}', "5520194"),
        ("回鄉證H40921733", "1733"),
        ("| Ticket | Passport |\n|---|---|\n| 0162 | 70311846 |\n| 0163 | 70399120 |", "70399120"),
        ("seat,ticket,passport\n4A,220-1,70311846", "70311846"),
        ("姓名    证件号    结果\n高山    K0021    通过", "高山"),
        ("1. OKONKWO/NGOZI MS  SEAT 4A", "OKONKWO"),
        ("DOCS P/ESP/XDC204816", "204816"),
        ("it's for Dana Whitlock, 512730984, thanks", "512730984"),
        ("寄到学院路 66 号枫林苑 C 栋 12B", "12B"),
        ("送到丹桂园 9 幢 104", "丹桂园"),
        ("我家平安小区三号楼二单元六零一", "六零一"),
        ("免贵姓高", "高"),
        ("status: ok\ndocument_no: 21KC90417", "90417"),
        ("来的人姓顾，下午到", "顾"),
        ('{"document": "drivers_license", "number": "K512-7731-0094"}', "7731"),
        ("verified with ID B4410927", "4410927"),
        ("1. Dana Whitlock - 512730984", "512730984"),
        ("licence SMITH754128HJ9KT", "SMITH"),
        ("Yours sincerely, Edgar Thatch", "Thatch"),
        ("name on card R T Ashworth", "Ashworth"),
        ("乘机人SUN JIAYING", "JIAYING"),
        ("now at Ivy Cottage, 4 Mill Lane", "Ivy"),
        ("是梅苑二区7幢1单元201", "梅苑"),
        ("谢谢小周", "周"),
        ("要向罗文斌转账", "斌"),
        ("postcode m14 5tq", "5tq"),
        ("send it to 9 oak ln, dayton oh 45419", "45419"),
        ("come to 12 Yew Court, Orchard Road, Ripon", "Orchard"),
        ("at 77 E 103rd Pl today", "103rd"),
        ("工程师小郑（周三上门）", "郑"),
        ("card 4111 1111 1111 1234 please", "1111 1111"),
        ("退到6222021234567890123", "123456789"),
        ("pay DE89370400440532013000 today", "37040044"),
        ("key sk-abc123def456ghi789jkl012", "abc123"),
        ("token ghp_" + "a1B2" * 9, "a1B2"),
        ("Authorization: Bearer abcDEF1234567890xyz", "abcDEF"),
        ("my password is hunter2!", "hunter2"),
        ("密码是Abc12345", "Abc12345"),
        ("My name is Maria Gonzalez and I need help", "Gonzalez"),
        ("我叫王小明，想退款", "王小明"),
        ("收件人：李雷 电话：无", "李雷"),
        ("收货地址：北京市海淀区中关村南大街5号院3栋，尽快", "中关村"),
        ("寄到上海市南京西路1266号", "1266"),
        ("Address: 742 Evergreen Terrace, Springfield", "Evergreen"),
        ("send it to 221 Baker Street", "Baker"),
        ("{'first_name': 'Yusuf', 'total': 3}", "Yusuf"),
        ("- name: Emma Watts\n  total: 3", "Watts"),
        (json.dumps({"name": "张三丰"}), "5f20"),
        ('{"name": "张三丰"}', "张三丰"),
        ('{"客户姓名": "阿依古丽"}', "阿依古丽"),
        ('{"mobile": 13812345678}', "12345678"),
        ('{"note": "tel\\n13812345678"}', "12345678"),
        ('{"shippingAddress": {"line1": "Rose Cottage"}}', "Cottage"),
        ('{"customer": {"name": "olu"}}', "olu"),
        ('{"ann@corp.io": 3}', "ann@"),
    ],
)
def test_a_personal_detail_is_replaced(text, detail):
    assert detail not in Redactor().text(text)


@pytest.mark.parametrize(
    "text",
    [
        "Order #W4923227 cost $1,299.50 on 2024-05-15 at 12:30:45.",
        "订单号13812345678，退款 13999.00 元",
        "订单 202401151234567890 和 SF1234567890123 到哪了",
        "tracking number: 4111111111111111",
        '{"order_id": "13812345678", "amount": 1299, "created": 1715785200000}',
        '{"name": "Desk Lamp", "price": 39.5, "ip_address": "10.0.0.1"}',
        '{"name":"台灯","payment_id":"credit_card_4421486"}',
        "I forgot my password and want to change my address to the new one.",
        "收货地址可以改吗？客户是上帝",
        "Hotel Name: Grand Plaza",
        "| Name | Price | Order |\n|---|---|---|\n| Desk Lamp | 39.50 | 70311846 |",
        "| Order | Total |\n| 4155552671 | $58.10 |",
        "老百姓高兴",
        "取件码8-3-2041",
        "这个小区 3 天没送货了，还差 2 件",
        "The recipient is The one I named. Give address line 2 if any.",
    ],
)
def test_ids_amounts_and_ordinary_words_survive(text):
    assert Redactor().text(text) == text


def test_thanks_after_a_detail_is_no_name():
    assert Redactor().text("发到 li@corp.cn，谢谢。").endswith("，谢谢。")


def test_one_detail_has_one_stand_in_across_messages_arguments_and_results():
    result = {"user_id": "mia_li_36", "name": {"first_name": "Mia", "last_name": "Li"}, "phone": "13812345678"}
    call = {"id": "1", "function": {"name": "find", "arguments": '{"phone": 13812345678, "order_id": "70418"}'}}
    original = from_messages(
        [
            {"role": "user", "content": "Mia here, on 138 1234 5678, not 13900001111. I like the list."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": json.dumps(result)},
            {"role": "assistant", "content": "Thanks, Mia Li."},
        ]
    )
    assert original.answer == "Thanks, Mia Li."
    redacted = Redactor().trajectory(original)

    user = json.loads(redacted.calls[0].result.content)
    first, last, phone = user["name"]["first_name"], user["name"]["last_name"], user["phone"]
    assert "Mia" not in repr(redacted) and "12345678" not in repr(redacted)
    assert redacted.answer == f"Thanks, {first} {last}."
    assert user["user_id"] == f"{first}_{last}_36".lower()
    assert redacted.calls[0].args == {"phone": int(phone), "order_id": "70418"}
    said = redacted.events[0].content
    assert said.startswith(f"{first} here") and said.endswith("I like the list.")
    assert said.replace(" ", "").count(phone[3:]) == 1
    assert original.events[0].content.startswith("Mia")


def test_a_labelled_chinese_name_and_address_are_replaced_in_free_text():
    address = "杭州市西湖区文三新村8幢"
    said, record = Redactor().data([f"麻烦寄给欧阳娜，送到{address}", {"收件人": "欧阳娜", "地址": address}])
    assert said == f"麻烦寄给{record['收件人']}，送到{record['地址']}"
    assert "欧阳" not in said and "文三" not in said


@pytest.mark.parametrize(
    ("text", "detail"),
    [
        (str({"first_name": "maria"}), "maria"),
        (str({"address": "Hauptstrasse 5"}), "Hauptstrasse"),
        (str({"password": "correcthorse"}), "correcthorse"),
        ("姓名：尚小云，改地址", "小云"),
        ("收货人：诸葛亮 谢谢", "葛"),
        ("姓名：欧阳娜娜", "娜"),
        ("地址：深圳南山科技园8栋502", "科技园"),
        ("Address: PO Box 1234, Springfield", "Box"),
        ("my name is john smith", "john"),
        ("password: hunter", "hunter"),
        ("加我VX13812345678", "12345678"),
        ("| 姓名 | 张伟 |", "张伟"),
        ("<phone>4155552671</phone>", "2671"),
        ("josé.garcia@corp.es", "jos"),
        ("寄到广东省深圳市南山区科技园南区8栋502", "科技园"),
    ],
)
def test_labelled_details_are_replaced(text, detail):
    assert detail not in Redactor().text(text)


@pytest.mark.parametrize("text", ["Customer: Refund order 12345", "用户：高铁票能退吗", "商品名字：高压锅"])
def test_words_after_a_speakers_label_are_kept(text):
    assert Redactor().text(text) == text


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("Hi, this is Sarah Johnson", "Hi, this is Anonba Anonde"),
        ("Tobias from accounts approved it for Mr Okoye.", "Anonba from accounts approved it for Mr Anonde."),
        ("hey its marcus again", "hey its anonba again"),
        ("Ask Bill about the bill.", "Ask Anonba about the bill."),
        ('{"display_name": "Hiroshi Tanaka"}', '{"display_name": "Anonba Anonde"}'),
        ("我是张伟，订单20240517001还没到", "我是某甲，订单20240517001还没到"),
        ('{"签收人": "尚小云"}', '{"签收人": "某甲"}'),
        ("黄磊说黄色的那件不要了，找王先生", "某甲说黄色的那件不要了，找某乙先生"),
        ("send to 44 wallaby way today", "send to 1 Example Street today"),
        ("Go to 12 Fox Hollow Parade, Unit 5, Leeds LS5 3HP.", "Go to 1 Example Street, Unit 2, Leeds ZZ0 1ZZ."),
        ("寄到北京市朝阳区建国路88号现代城A座1208吧", "寄到北京市朝阳区示例路1号吧"),
        ("我住万科城市花园12栋3单元501，别放驿站", "我住示例路1号，别放驿站"),
        ("订单有问题，13812345678联系我", "订单有问题，13855500001联系我"),
        ("订单13912345678是我的手机号", "订单13955500001是我的手机号"),
        ("打13812345678-4021", "打13855500001-4021"),
        ("身份证编号11010519491231002X", "身份证编号110101190001010014"),
        ("Order 88231, 07700 900123 is best.", "Order 88231, 07755 500001 is best."),
        ("Passports: 533380006 and A12345678.", "Passports: 900000001 and A90000002."),
        ('{"type": "passport", "number": "LH738204"}', '{"type": "passport", "number": "LH900001"}'),
        ('{"document": "512340987", "idType": "PASSPORT"}', '{"document": "900000001", "idType": "PASSPORT"}'),
        ("still nothing at 9 rue du moulin, sorry", "still nothing at 1 Example Street, sorry"),
        ("It went to Nygata 8 and ul. Polna 3/10.", "It went to 1 Example Street and 2 Example Street."),
        ("We are at House 21, Street 4, since May", "We are at 1 Example Street, since May"),
        ("我在东区3号宿舍楼502", "我在示例路1号"),
        ('{"payee": "次仁卓玛"}', '{"payee": "某甲"}'),
        ("jane dot roe at gmail dot com", "person1@example.com"),
    ],
)
def test_a_detail_needs_no_label_and_the_words_around_it_stay(text, redacted):
    assert Redactor().text(text) == redacted


@pytest.mark.parametrize(
    "text",
    [
        "I'm flying Delta from Austin to Charlotte on May 5. Economy Price: $121",
        "I waited 45 minutes on 3 different calls, and it's a 2 hour drive.",
        "Tracking 9400 1487 4587 0876 1021 97, invoice 4155550123, order 112-4455667-1234567",
        '{"display_name": "Premium Annual Plan", "product_id": "164095584317396"}',
        "Pay via PayPal 2 times, or send 3 via email. Block 4 is in phase 2.",
        "一张发票，任何方式都行，马上要，余额不足，坐2号线到3号门",
    ],
)
def test_places_products_and_quantities_stay(text):
    assert Redactor().text(text) == text


@pytest.mark.parametrize(
    "number",
    ["13806131693", "(415) 555-2671", "+44 20 7946 0958", "110105198211291514", "078-05-1120", "4012888888881881"],
)
@pytest.mark.parametrize(
    "around",
    [
        "({})",
        "（{}）05车",
        "[{}]",
        "**{}**",
        "{} - 2",
        "{},100元",
        "5,{},7",
        "1. {}.",
        "{}/{{}}",
        "2024-05-01 {} 12:30",
        "x={}&y",
    ],
)
def test_a_number_is_found_whatever_stands_around_it(number, around):
    assert number[-8:] not in Redactor().text(around.format(number))


@pytest.mark.parametrize(
    ("text", "gone", "kept"),
    [
        ("Declined: card 4012888888881881 (invoice 7730412).", "401288888888", "7730412"),
        ("Here is my licence, 40 118 275, for order 7730412.", "118 275", "7730412"),
        ("You need my passport? Sure. KJH4471902", "4471902", "passport"),
        ("My identity card, number 61101-4471902-5, is new.", "902-5", "identity card"),
        ("证件是旧版的，330106720915441，订单 7730412", "720915441", "7730412"),
    ],
)
def test_a_label_speaks_for_the_first_number_after_it(text, gone, kept):
    redacted = Redactor().text(text)
    assert gone not in redacted and kept in redacted


def test_a_number_that_the_conversation_shows_to_be_an_items_stays_everywhere():
    assert "4155552671" not in Redactor().text("I want 4155552671.")
    conversation = ["I want 4155552671.", {"item_id": "4155552671"}]
    assert Redactor().data(conversation) == conversation


def test_a_cards_stand_in_has_a_valid_checksum_and_the_same_last_digits():
    card = Redactor().text("4012 8888 8888 1881")
    assert re.fullmatch(r"4\d{3} \d{4} \d{4} 1881", card) and "8888" not in card
    assert luhn.is_valid(card.replace(" ", ""))


def test_an_address_has_the_same_stand_in_when_a_call_takes_it_in_parts():
    said, args = Redactor().data(
        ["Use 159 Hickory Lane, Suite 995", {"address1": "159 Hickory Lane", "address2": "Suite 995"}]
    )
    assert said == f"Use {args['address1']}, {args['address2']}" and "995" not in said


def test_two_credentials_stay_two_and_are_remembered():
    redactor = Redactor()
    assert (
        redactor.text("password: hunter2!x, old password: hunter3!x")
        == "password: [api key], old password: [api key 2]"
    )
    assert redactor.text("I typed hunter3!x") == "I typed [api key 2]"


def test_a_new_name_in_redacted_text_does_not_become_somebody_else():
    assert len(set(re.findall(r"Anon\w+", Redactor().text("Anonba met Sarah.")))) == 2


def test_the_dictionaries_are_loaded_only_when_text_is_redacted():
    libraries = "{'faker', 'rjieba', 'spellchecker', 'phonenumbers'}"
    code = f"import sys, evaluator_agent.production.privacy; assert not {libraries} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
