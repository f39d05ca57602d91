"""Measure the speed and recall of tip retrieval: python -m benchmarks.retrieval

The expected tips, the queries and the distractors are equivalent in English and Chinese, and are all model-written.
The distractors cover the same subjects as the expected tips, so that a common word matches hundreds of wrong tips.
"""

import statistics
import tempfile
import time
from pathlib import Path

from agents.knowledge.knowledge_base import KnowledgeBase
from benchmarks.harness.synthetic_tips import LANGUAGES, generate_tips, write_tips
from benchmarks.harness.timing import measure_seconds

TIP_COUNT = 10_000
# Each row has an expected tip and a query that needs it, first in English and then in Chinese.
QUERY_TABLE = """
Refunds are requested at the bottom of an order's details | Get a refund for my last order | 退款要在订单详情的底部申请 | 给我上一个订单退款
A long press on a chat pins it to the top | Pin the chat with Mum | 长按聊天可以把它置顶 | 把和妈妈的聊天置顶
Invoices are only issued after delivery is confirmed | Get an invoice for the headphones | 确认收货之后才能开发票 | 给耳机开一张发票
Developer options appear after seven taps on the build number | Turn on developer options | 连点七次版本号才会出现开发者选项 | 打开开发者选项
Deleted photos stay in the bin for thirty days | Restore the photo I deleted yesterday | 删除的照片会在回收站保留三十天 | 恢复我昨天删除的照片
Subtitles are behind the gear in the player | Watch the video with English subtitles | 字幕在播放器的齿轮里 | 看视频时打开英文字幕
The default address is changed under My account | Change my default address to the office | 默认地址在我的账户里修改 | 把默认地址改成公司
Coupons must be claimed before checkout | Buy the tea using a coupon | 优惠券必须在结算前领取 | 用优惠券买茶叶
Swipe a mail to the left to archive it | Archive all mails from the bank | 邮件向左滑就能归档 | 把银行的邮件都归档
An alarm repeats only on the days that are ticked | Set an alarm that repeats on weekdays | 闹钟只在勾选的日子重复 | 设一个工作日重复的闹钟
Offline maps are downloaded from the profile menu | Download the map of Hangzhou for offline use | 离线地图在个人菜单里下载 | 下载杭州的地图供离线使用
Blocking a contact also hides their messages | Block the contact called Spam | 拉黑联系人也会隐藏对方的消息 | 把叫推销的联系人拉黑
A group's announcement can only be edited by its owner | Update the group announcement | 群公告只有群主才能编辑 | 更新一下群公告
Seats are chosen after the passenger is added | Book a train ticket with a window seat | 添加乘客之后才能选座位 | 订一张靠窗座位的火车票
The hotspot password needs at least eight characters | Share my connection through a hotspot | 热点密码至少要八位 | 开热点共享我的网络
Lyrics show when the album cover is tapped | Show the lyrics of this song | 点一下专辑封面就会显示歌词 | 显示这首歌的歌词
Automatic renewal is cancelled under Payment services | Stop my membership from renewing | 自动续费在支付服务里取消 | 别让我的会员再续费了
A sent message can be recalled within two minutes | Recall what I just sent to Tom | 发出的消息两分钟内可以撤回 | 撤回我刚发给小王的话
Clearing the cache does not log you out | Free some space by clearing caches | 清除缓存不会退出登录 | 清一清缓存腾出空间
Night mode is called Dark theme here | Switch to night mode | 夜间模式在这里叫深色主题 | 切换到夜间模式
The pickup code is in the parcel's notification | What is the code to pick up my parcel | 取件码在包裹的通知里 | 我的包裹取件码是多少
Notes are exported as PDF from the share sheet | Export the meeting note to PDF | 笔记可以从分享面板导出为PDF | 把会议笔记导出成PDF
The text size slider is under Accessibility | Make the font bigger | 文字大小的滑块在无障碍里 | 把字体调大
Ratings can be given only once a ride has ended | Give the driver five stars | 行程结束后才能评价 | 给司机打五星
"""  # noqa: E501


def load_knowledge_base(tips: list[str]) -> tuple[KnowledgeBase, float]:
    """Return a knowledge base with `tips`, and its load time in seconds."""
    with tempfile.TemporaryDirectory() as directory:
        write_tips(Path(directory, "tips.md"), tips)
        start_time = time.perf_counter()
        return KnowledgeBase([Path(directory)]), time.perf_counter() - start_time


def print_recall(language: str, cases: list[tuple[str, str]]) -> None:
    """Print the recall and latency for `cases`, which are (expected tip, query) pairs."""
    distractors = generate_tips(language, TIP_COUNT - len(cases))
    knowledge_base, load_seconds = load_knowledge_base([tip for tip, _ in cases] + distractors)
    hit_count, latencies_ms = 0, []
    for expected_tip, query in cases:
        start_time = time.perf_counter()
        hit_count += expected_tip in knowledge_base.find_tips("", query)
        latencies_ms.append((time.perf_counter() - start_time) * 1000)
    print(
        f"{language}: {hit_count} of {len(cases)} retrieved among {TIP_COUNT} tips; "
        f"{statistics.median(latencies_ms):.2f} ms per query (max {max(latencies_ms):.2f}); "
        f"{load_seconds:.2f} s to load"
    )


def main() -> None:
    rows = [line.split(" | ") for line in QUERY_TABLE.strip().splitlines()]
    print(f"Built-in cards only: {measure_seconds(lambda: KnowledgeBase([])) * 1000:.1f} ms to load")
    load_knowledge_base(["Import the search library before timing it."])
    for index, language in enumerate(LANGUAGES):
        print_recall(language, [(row[2 * index], row[2 * index + 1]) for row in rows])
    tips = generate_tips("English", 80_000) + generate_tips("Chinese", 70_000)
    megabytes = sum(len(f"- {tip}\n".encode()) for tip in tips) / 1e6
    _, load_seconds = load_knowledge_base(tips)
    print(f"{megabytes:.1f} MB, {len(tips)} tips: {load_seconds:.1f} s to load")


if __name__ == "__main__":
    main()
