"""Generates any number of distractor tips for the knowledge base, in English or Chinese."""

import random
from pathlib import Path

LANGUAGES = ("English", "Chinese")
# Comma-separated entries. Each entry, like _TEMPLATES, has one item for each of LANGUAGES.
_VERBS = "share 分享,edit 编辑,delete 删除,search 搜索,sort 排序,download 下载,add 添加,change 修改,show 显示,save 保存"
_OBJECTS = (
    "order 订单,chat 聊天,photo 照片,video 视频,address 地址,mail 邮件,alarm 闹钟,map 地图,contact 联系人,"
    "group 群聊,ticket 车票,song 歌曲,message 消息,note 笔记,password 密码,account 账户,"
    "parcel 包裹,meeting 会议,mode 模式,file 文件"
)
_LOCATIONS = (
    "menu 菜单,top 顶部,bottom 底部,details 详情,settings 设置,toolbar 工具栏,list 列表,profile 个人主页,sidebar 侧栏"
)
_TEMPLATES = ("In shop {}, {} the {} from the {}, beside the {}.", "在{}号店里，{}{}要从{}进入，就在{}旁边。")


def generate_tips(language: str, tip_count: int) -> list[str]:
    """Return `tip_count` distinct tips in one of LANGUAGES. The result is deterministic."""
    language_index = LANGUAGES.index(language)
    vocabularies = [
        [entry.split()[language_index] for entry in entries.split(",")]
        for entries in (_VERBS, _OBJECTS, _LOCATIONS, _OBJECTS)
    ]
    template, rng = _TEMPLATES[language_index], random.Random(0)
    return [template.format(1000 + index, *map(rng.choice, vocabularies)) for index in range(tip_count)]


def write_tips(path: Path, tips: list[str]) -> None:
    path.write_text("".join(f"- {tip}\n" for tip in tips), encoding="utf-8")
